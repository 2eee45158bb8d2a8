apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hcomd
spec:
  template:
    spec:
      containers:
        - name: hcomd
          command: [bash, -c, '. /usr/local/Ascend/ascend-toolkit/set_env.sh && exec hcomd serve']
          env:
            - { name: HCOMD_ENGINE, value: hccl }
            # The only one that the pod sees.
            - { name: HCOMD_DEVICE, value: '0' }
            # For CANN's logs.
            - { name: HOME, value: /tmp }
          resources:
            requests: { huawei.com/Ascend910: 1 }
            limits: { huawei.com/Ascend910: 1 }
          volumeMounts:
            - { name: ascend, mountPath: /usr/local/Ascend, readOnly: true }
            - { name: hccn, mountPath: /etc/hccn.conf, readOnly: true }
      volumes:
        - name: ascend
          hostPath: { path: /usr/local/Ascend, type: Directory }
        - name: hccn
          hostPath: { path: /etc/hccn.conf, type: File }
