{{/* Pods get the config as it was written. The chart parses it only to learn what follows. */}}

{{/* The variables that a service's sections name, as YAML: true for each that has no default. Takes (list $ service). */}}
{{- define "runnel.variables" -}}
{{- $config := fromYaml (first .).Values.config -}}
{{- $sections := omit $config "auth" "cors" "public_url" "rate_limit" "pact" "push" -}}
{{- if ne (last .) "runner" -}}
  {{- $sections = pick $config "auth" "cors" "public_url" "rate_limit" "currency" "runner" "nats" -}}
{{- end -}}
{{- if eq (last .) "a2a-edge" -}}
  {{- $sections = merge $sections (pick $config "pact" "push") -}}
{{- end -}}
{{- $variables := dict -}}
{{- range $key, $section := $sections -}}
  {{- if not (hasPrefix "x-" $key) -}}
    {{- range regexFindAll `\$\{[A-Za-z_]\w*[:}]` (toJson $section | replace "$${" "") -1 -}}
      {{- $name := trimAll "${:}" . -}}
      {{- $_ := set $variables $name (or (hasSuffix "}" .) (eq (toString (get $variables $name)) "true")) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toYaml $variables -}}
{{- end -}}

{{/* runner.grace, in whole seconds. */}}
{{- define "runnel.grace" -}}
{{- $grace := get ((fromYaml .Values.config).runner | default dict) "grace" | default "25s" | toString -}}
{{- if not (regexMatch `^([0-9.]+(ms|s|m|h))+$` $grace) -}}
  {{- fail "config: runner.grace must be a plain duration such as 25s, since the pods' grace period is made from it" -}}
{{- end -}}
{{- toDate "2006-01-02Z07" "1970-01-01Z" | mustDateModify $grace | mustDateModify "999ms" | unixEpoch -}}
{{- end -}}

{{/* Refuses a secret that is written out. Takes (list path value). */}}
{{- define "runnel.hidden" -}}
{{- if and (last .) (not (contains "${" (toString (last .)))) -}}
  {{- fail (printf "config: %s is written out, and every pod can read the config; write ${NAME}, and put NAME in the Secret" (first .)) -}}
{{- end -}}
{{- end -}}

{{- define "runnel.check" -}}
{{- $config := fromYaml .Values.config -}}
{{- if not .Values.config -}}
  {{- fail "config is empty: pass --set-file config=runnel.yaml, a file with an auth section" -}}
{{- else if regexMatch `^[^\n{]*\.ya?ml$` .Values.config -}}
  {{- fail "config is a file's name, and must be its text: pass it with --set-file" -}}
{{- else if $config.Error -}}
  {{- fail (printf "config: %s; \"runnel check\" says more" $config.Error) -}}
{{- else if not (and (kindIs "map" $config.auth) (or $config.auth.api_keys $config.auth.issuers)) -}}
  {{- fail "config: auth needs api_keys or issuers; without them anyone who reaches a pod could run your agents" -}}
{{- else if not (and .Values.image.repository .Values.image.tag) -}}
  {{- fail "image.repository and image.tag must name the image that you built from the Dockerfile" -}}
{{- else if regexMatch `[:@][^/]*$` .Values.image.repository -}}
  {{- fail "image.repository ends in a tag or a digest, which belongs in image.tag" -}}
{{- end -}}

{{- range $section, $entries := dict "auth.api_keys" $config.auth.api_keys "models" $config.models "webhooks" $config.webhooks -}}
  {{- range $entries -}}
    {{- if not (kindIs "map" .) }}{{ fail (printf "config: an entry of %s is not a mapping; \"runnel check\" says more" $section) }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- range $config.auth.api_keys }}{{ include "runnel.hidden" (list "a key of auth.api_keys" .key) }}{{ end -}}
{{- range $name, $_ := $config.models }}{{ include "runnel.hidden" (list (printf "models.%s.api_key" $name) .api_key) }}{{ end -}}
{{- range $name, $_ := $config.webhooks }}{{ range .secrets }}{{ include "runnel.hidden" (list (printf "webhooks.%s.secrets" $name) .) }}{{ end }}{{ end -}}
{{- range ($config.signing).keys }}{{ include "runnel.hidden" (list "signing.keys" .) }}{{ end -}}
{{- range ($config.pact).keys }}{{ include "runnel.hidden" (list "pact.keys" .) }}{{ end -}}

{{- with .Values.nats -}}
  {{- if contains "@" .url -}}
    {{- fail "nats.url holds credentials, which belong in nats.secret" -}}
  {{- else if and .url (not .secret) -}}
    {{- fail "nats.url needs nats.secret, with each service's credentials" -}}
  {{- else if and (not .url) (or .caSecret (ne .auth "password")) -}}
    {{- fail "nats.auth and nats.caSecret are for an existing NATS, which nats.url names" -}}
  {{- else if and (not .url) (ne (($config.nats).namespace | default "runnel" | toString) "runnel") -}}
    {{- fail "config: the bundled NATS's permissions are for the default nats.namespace; remove that key, or set nats.url" -}}
  {{- else if and (not .url) (gt (int ($config.nats).replicas) 3) -}}
    {{- fail "config: nats.replicas is more than the bundled NATS's three servers" -}}
  {{- end -}}
{{- end -}}
{{- end -}}
