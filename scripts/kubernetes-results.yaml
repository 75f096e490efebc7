# A pod that holds the volume of scripts/kubernetes.yaml, since kubectl cannot copy from a pod that has finished.
#
# Put the same name in its image line. When the search is complete:
#
#   kubectl apply -f scripts/kubernetes-results.yaml
#   kubectl wait --for=condition=Ready --timeout=10m pod/nasgpu-results
#   kubectl cp --retries=5 nasgpu-results:/work/study study
#   kubectl delete -f scripts/kubernetes-results.yaml
#
# study/ then holds model.safetensors and report.html.
# `kubectl delete -f scripts/kubernetes.yaml` deletes the volume too, so copy first.
apiVersion: v1
kind: Pod
metadata:
  name: nasgpu-results
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  automountServiceAccountToken: false
  enableServiceLinks: false
  securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
  containers:
    - name: results
      image: registry.example.com/nasgpu:0.1.0
      command: [sleep, 1d]
      securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true}
      volumeMounts:
        - {name: work, mountPath: /work, readOnly: true}
  volumes:
    - name: work
      persistentVolumeClaim: {claimName: nasgpu}
