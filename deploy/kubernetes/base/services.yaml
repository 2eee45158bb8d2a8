# For clients: any rank that is ready.
apiVersion: v1
kind: Service
metadata:
  name: hcomd
spec:
  selector: { app: hcomd }
  ports:
    - { name: http, port: 7700, targetPort: http }
---
# A name for each rank, by which they meet before they are ready.
apiVersion: v1
kind: Service
metadata:
  name: hcomd-ranks
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app: hcomd }
  ports:
    - { name: http, port: 7700, targetPort: http }
---
# The ucx link is not encrypted, and is for the ranks alone.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hcomd
spec:
  podSelector:
    matchLabels: { app: hcomd }
  ingress:
    - ports: [{ port: 7700 }]
    - from:
        - podSelector:
            matchLabels: { app: hcomd }
