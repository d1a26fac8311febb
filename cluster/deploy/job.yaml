# One job on three pods. Each pod takes its rank from its completion index.
#
# It needs a ReadWriteMany claim called sluice-data, your image, and a secret:
#   kubectl create secret generic sluice --from-literal=secret="$(openssl rand -hex 32)"
#
# User 65532 must be able to write the claim. fsGroup does not make a ReadWriteMany
# claim writable, since most such volumes ignore it: set the owner on the file server.
apiVersion: v1
kind: Service
metadata:
  name: wordcount
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    batch.kubernetes.io/job-name: wordcount
  ports:
    - name: transport
      port: 7100
---
apiVersion: batch/v1
kind: Job
metadata:
  name: wordcount
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  # A pod that fails is replaced, and the others wait for it. The job then goes on
  # from its last checkpoint.
  backoffLimit: 30
  podReplacementPolicy: Failed
  template:
    spec:
      subdomain: wordcount
      restartPolicy: Never
      automountServiceAccountToken: false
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
            - run
            - wordcount
            - --input=/data/input
            - --output=/data/counts
            - --checkpoint-dir=/data/checkpoints
            - --restarts=30
            - --peers=wordcount-0.wordcount:7100,wordcount-1.wordcount:7100,wordcount-2.wordcount:7100
            - --listen=:7100
            - --secret-file=/etc/sluice/secret
            - --join-timeout=10m
            - --sort-memory=64MiB
          ports:
            - name: transport
              containerPort: 7100
          # Go follows a CPU limit but not a request, and each core gets subtasks with
          # sort memory of their own. Raise the two requests together.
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
            - {name: spill, mountPath: /tmp}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: sluice-data
        - name: secret
          secret:
            secretName: sluice
        - name: spill
          emptyDir: {}
