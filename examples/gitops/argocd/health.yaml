# kubectl -n argocd patch configmap argocd-cm --patch-file health.yaml
data:
  resource.customizations.useOpenLibs.awx.ansible.com_AWX: "true"
  resource.customizations.health.awx.ansible.com_AWX: |
    -- The operator reports a run that a pin refused as a failure, so the guard's phase comes first.
    local annotations = obj.metadata.annotations or {}
    local phase = string.match(annotations["awx-guard.dev/running"] or "", '"phase":"(%a+)"')
    local byPhase = {Held = "Healthy", Draining = "Progressing", Rolling = "Progressing", Stalled = "Degraded"}
    if byPhase[phase] then
      return {status = byPhase[phase], message = "awx-guard: " .. phase .. ". The AWXRollout has the details."}
    end

    local health = {status = "Progressing", message = "Waiting for the operator"}
    for _, condition in ipairs(obj.status and obj.status.conditions or {}) do
      if condition.status == "True" and condition.type == "Failure" then
        return {status = "Degraded", message = "The operator's last run failed. Its log says why."}
      elseif condition.status == "True" and condition.reason == "Successful" then
        health = {status = "Healthy", message = "The operator's last run succeeded"}
      end
    end
    return health

  resource.customizations.health.awx-guard.dev_AWXRollout: |
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local stalled, ready = conditions.Stalled, conditions.Ready
    if ready == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for awx-guard"}
    elseif stalled and stalled.status == "True" then
      return {status = "Degraded", message = stalled.message}
    end
    -- A held instance is Ready: it serves what was last released.
    return {status = ready.status == "True" and "Healthy" or "Progressing", message = ready.message}
