apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hcomd-etcd
spec:
  serviceName: hcomd-etcd
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: hcomd-etcd }
  template:
    metadata:
      labels: { app: hcomd-etcd }
    spec:
      automountServiceAccountToken: false
      securityContext:
        { runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch }
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: { app: hcomd-etcd }
      containers:
        - name: etcd
          image: hcomd-etcd
          imagePullPolicy: IfNotPresent
          command:
            - etcd
            - --name=$(POD)
            - --data-dir=/var/lib/etcd/data
            - --auto-compaction-retention=1
            - --listen-client-urls=http://0.0.0.0:2379
            - --listen-peer-urls=http://0.0.0.0:2380
            - --advertise-client-urls=http://$(POD).hcomd-etcd:2379
            - --initial-advertise-peer-urls=http://$(POD).hcomd-etcd:2380
            - --initial-cluster=hcomd-etcd-0=http://hcomd-etcd-0.hcomd-etcd:2380,hcomd-etcd-1=http://hcomd-etcd-1.hcomd-etcd:2380,hcomd-etcd-2=http://hcomd-etcd-2.hcomd-etcd:2380
          env:
            - name: POD
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
          ports:
            - { name: client, containerPort: 2379 }
          resources:
            requests: { cpu: 200m, memory: 512Mi }
            limits: { memory: 512Mi }
          readinessProbe:
            httpGet: { path: /health, port: client }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/etcd }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 4Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: hcomd-etcd
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app: hcomd-etcd }
  ports:
    - { name: client, port: 2379 }
    - { name: peer, port: 2380 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hcomd-etcd
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: hcomd-etcd }
---
# It has no login, so this is all that closes it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hcomd-etcd
spec:
  podSelector:
    matchLabels: { app: hcomd-etcd }
  ingress:
    - from:
        - podSelector:
            matchExpressions: [{ key: app, operator: In, values: [hcomd, hcomd-etcd] }]
