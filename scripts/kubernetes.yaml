# One search on Kubernetes: a coordinator with a volume, and four workers with a GPU each. See docs/cluster.md.
#
# Push the image of Dockerfile.cuda and put its name in the two image lines. Then:
#
#   openssl req -x509 -newkey rsa:3072 -nodes -days 365 -subj /CN=nasgpu \
#     -addext subjectAltName=DNS:nasgpu -keyout key.pem -out cert.pem
#   openssl rand -hex 24 > token
#   kubectl create secret generic nasgpu --from-file=token --from-file=cert.pem --from-file=key.pem
#   kubectl apply -f scripts/kubernetes.yaml
#   kubectl logs -f job/nasgpu-search
#
# The model and the report are left on the volume. scripts/kubernetes-results.yaml copies them to your machine.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: nasgpu
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 50Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: nasgpu
spec:
  selector: {app: nasgpu-search}
  ports:
    - {name: nats, port: 4222}
---
# A pod that takes the place of another repeats the command, and so goes on with the study.
apiVersion: batch/v1
kind: Job
metadata:
  name: nasgpu-search
spec:
  backoffLimit: 20
  template:
    metadata:
      labels: {app: nasgpu-search}
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
      containers:
        - name: search
          image: registry.example.com/nasgpu:0.1.0
          args:
            - search
            - --data=cifar10
            - --budget=1h
            - --out=/work/study
            - --workers=4
            - --listen=:4222
            - --token-file=/secret/token
            - --tls-cert=/secret/cert.pem
            - --tls-key=/secret/key.pem
            - --log=json
          ports:
            - {name: nats, containerPort: 4222}
          resources:
            requests: {cpu: "1", memory: 4Gi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true}
          volumeMounts:
            - {name: work, mountPath: /work}
            - {name: tmp, mountPath: /tmp}
            - {name: secret, mountPath: /secret, readOnly: true}
      volumes:
        - name: work
          persistentVolumeClaim: {claimName: nasgpu}
        - name: tmp
          emptyDir: {}
        - name: secret
          secret: {secretName: nasgpu}
---
# The workers give up their GPUs after a quarter of an hour without the coordinator. They succeed only if it had
# finished the search, so until then the Job replaces them.
apiVersion: batch/v1
kind: Job
metadata:
  name: nasgpu-workers
spec:
  parallelism: 4
  backoffLimit: 100 # Four workers wait for a missing coordinator for over six hours.
  podFailurePolicy:
    rules:
      - action: Ignore # A pre-emption does not count.
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
  template:
    spec:
      restartPolicy: Never # Once one worker has seen the search finish, no other is started again.
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: worker
          image: registry.example.com/nasgpu:0.1.0
          args:
            - worker
            - --nats=tls://nasgpu:4222
            - --token-file=/secret/token
            - --tls-ca=/secret/cert.pem
            - --device=cuda
            - --idle=15m
            - --log=json
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {nvidia.com/gpu: 1}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true}
          volumeMounts:
            - {name: work, mountPath: /work}
            - {name: tmp, mountPath: /tmp}
            - {name: secret, mountPath: /secret, readOnly: true}
      volumes:
        - name: work
          emptyDir: {}
        - name: tmp
          emptyDir: {}
        - name: secret
          secret:
            secretName: nasgpu
            items: # without the server's key
              - {key: token, path: token}
              - {key: cert.pem, path: cert.pem}
