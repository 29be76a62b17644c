# What the benchmark's job template and mirror do, as an OPA webhook.
package job

request := input.request

account := split(request.userInfo.username, ":")

template := data.awxs[account[2]][account[3]].spec.job_pod_template.spec

patch contains {"op": "add", "path": "/spec/securityContext", "value": template.securityContext}

patch contains {"op": "add", "path": sprintf("/spec/containers/%d/securityContext", [index]), "value": value} if {
	some index, _ in request.object.spec.containers
	value := template.containers[0].securityContext
}

patch contains {"op": "replace", "path": sprintf("/spec/containers/%d/image", [index]), "value": value} if {
	some index, container in request.object.spec.containers
	startswith(container.image, "quay.io/")
	value := concat("/", ["registry.example.com/quay", trim_prefix(container.image, "quay.io/")])
}

main := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": {"uid": request.uid, "allowed": true, "patchType": "JSONPatch", "patch": base64.encode(json.marshal(patch))},
}
