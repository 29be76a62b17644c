# The guard's `reject` pin for Deployments, as an OPA webhook. `data.awxs` holds the instances, as kube-mgmt
# would replicate them.
package system

request := input.request

labels := request.oldObject.metadata.labels

instance := data.awxs[request.namespace][labels["app.kubernetes.io/part-of"]]

held if {
	request.operation == "UPDATE"
	request.kind.kind == "Deployment"
	labels["app.kubernetes.io/managed-by"] == "awx-operator"
	instance.metadata.annotations["awx-guard.dev/pin"] == "reject"
	request.oldObject.spec.replicas > 0
	request.object.spec.template != request.oldObject.spec.template
}

response := {
	"uid": request.uid,
	"allowed": false,
	"status": {"code": 403, "message": sprintf("%s/%s is pinned", [request.namespace, instance.metadata.name])},
} if {
	held
} else := {"uid": request.uid, "allowed": true}

main := {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
