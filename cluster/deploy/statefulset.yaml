# Three standing nodes. Each pod takes its rank from the ordinal in its name.
#
# It needs a ReadWriteMany claim called sluice-data, your image, and a secret:
#   kubectl create secret generic sluice \
#     --from-literal=secret="$(openssl rand -hex 32)" --from-literal=token="$(openssl rand -hex 32)"
#
# User 65532 must be able to write the claim. fsGroup does not make a ReadWriteMany
# claim writable, since most such volumes ignore it: set the owner on the file server.
apiVersion: v1
kind: Service
metadata:
  name: sluice
spec:
  clusterIP: None
  # A node is ready only once it has found the others, by these names.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: sluice
  ports:
    - name: transport
      port: 7100
    - name: http
      port: 8081
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sluice
spec:
  serviceName: sluice
  replicas: 3
  # No pod is ready without the rest, and different builds refuse each other.
  # So start them together, and upgrade by deleting them together.
  podManagementPolicy: Parallel
  updateStrategy:
    type: OnDelete
  selector:
    matchLabels:
      app.kubernetes.io/name: sluice
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sluice
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: sluice
          image: sluice:local
          args:
            - node
            - --peers=sluice-0.sluice:7100,sluice-1.sluice:7100,sluice-2.sluice:7100
            - --listen=:7100
            - --secret-file=/etc/sluice/secret
            - --http=:8081
            - --token-file=/etc/sluice/token
            - --data-dir=/data
            - --max-jobs=3
            - --sort-memory=32MiB
            - --log-format=json
          ports:
            - name: transport
              containerPort: 7100
            - name: http
              containerPort: 8081
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
          # Go follows a CPU limit but not a request, and each core gets subtasks with
          # sort memory of their own. Raise the memory with the cores, and with --max-jobs.
          env:
            - name: GOMAXPROCS
              valueFrom:
                resourceFieldRef: {resource: requests.cpu, divisor: "1"}
          resources:
            requests:
              cpu: "2"
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secret, mountPath: /etc/sluice, readOnly: true}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: sluice-data
        - name: secret
          secret:
            secretName: sluice
