# The Secret named hcomd has the keys tokens.json and peer-secret; docs/kubernetes.md makes it.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hcomd
spec:
  serviceName: hcomd-ranks
  # With HCOMD_PEERS. Another number needs a backup and restore.
  replicas: 3
  # A new cluster is ready only once all its ranks have met.
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: hcomd }
  template:
    metadata:
      labels: { app: hcomd }
    spec:
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      securityContext:
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
      # Each pod is a server of its own to hcomd, so two on one node could hold both copies of a shard.
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: { app: hcomd }
      initContainers:
        - name: socket-folder
          image: hcomd
          imagePullPolicy: IfNotPresent
          command: [chown, '10001:10001', /run/hcomd]
          securityContext: { runAsUser: 0 }
          volumeMounts:
            - { name: sockets, mountPath: /run/hcomd }
      containers:
        - name: hcomd
          image: hcomd
          imagePullPolicy: IfNotPresent
          command: [hcomd, serve]
          env:
            - name: HCOMD_RANK
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: HCOMD_SERVER_ID
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: HCOMD_ADDRESS
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - name: HCOMD_PEER_SECRET
              valueFrom: { secretKeyRef: { name: hcomd, key: peer-secret } }
            - name: HCOMD_PEERS
              value: http://hcomd-0.hcomd-ranks:7700,http://hcomd-1.hcomd-ranks:7700,http://hcomd-2.hcomd-ranks:7700
            - name: HCOMD_ETCD
              value: http://hcomd-etcd-0.hcomd-etcd:2379,http://hcomd-etcd-1.hcomd-etcd:2379,http://hcomd-etcd-2.hcomd-etcd:2379
            - { name: HCOMD_LISTEN, value: '0.0.0.0:7700' }
            - { name: HCOMD_REPLICAS, value: '2' }
            - { name: HCOMD_TOKENS, value: /etc/hcomd/tokens.json }
            - { name: HCOMD_DATA_DIR, value: /var/lib/hcomd }
            - { name: HCOMD_SOCKET_DIR, value: /run/hcomd }
            - { name: HCOMD_MEMORY_LIMIT, value: 8GiB }
            - { name: UCX_TCP_PORT_RANGE, value: 7800-7809 }
          ports:
            - { name: http, containerPort: 7700 }
          # HCOMD_MEMORY_LIMIT, the budget of 3 GiB, and Node.
          resources:
            requests: { cpu: '2', memory: 12Gi }
            limits: { memory: 12Gi }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 10
            periodSeconds: 15
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
            periodSeconds: 2
          # So that the Service has stopped sending requests before the rank refuses them.
          lifecycle:
            preStop:
              sleep: { seconds: 5 }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/hcomd }
            - { name: tokens, mountPath: /etc/hcomd, readOnly: true }
            - { name: sockets, mountPath: /run/hcomd }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: tokens
          secret:
            secretName: hcomd
            items: [{ key: tokens.json, path: tokens.json }]
        # A worker on the node mounts the same path, to attach memory.
        - name: sockets
          hostPath: { path: /run/hcomd, type: DirectoryOrCreate }
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        # Three times HCOMD_MEMORY_LIMIT, and some.
        resources:
          requests: { storage: 32Gi }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hcomd
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: hcomd }
