#!/usr/bin/env bash
# Checks deploy/ with the programs that will read it. It needs no container engine and no cluster:
# etcd and kube-apiserver run on three loopback ports, from PORT.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/tools.sh promtool docker-compose etcd kubernetes
export PATH="$PWD/.tools/bin:$PATH"

port=${PORT:-8190}
dir=$(mktemp -d "${TMPDIR:-/tmp}/furrow-deploy.XXXXXX")
started=()
trap '{ kill -9 ${started[@]+"${started[@]}"}; wait; } 2>/dev/null || true; rm -rf "$dir"' EXIT

fail() { echo "check-deploy: $*" >&2 && exit 1; }

# refused TEXT COMMAND... shows that a check can fail: the command must, and must say TEXT.
refused() {
	local output
	if output=$("${@:2}" 2>&1); then fail "${*:2} took a broken file"; fi
	grep -qF -- "$1" <<<"$output" || fail "${*:2} failed without saying \"$1\": $output"
	echo "A broken copy is refused: $1"
}

check_alerts() {
	promtool check rules deploy/alerts.yaml
	promtool test rules deploy/alerts_test.yaml
	sed 's/phase="Held"/phase="held"/' deploy/alerts.yaml >"$dir/alerts.yaml"
	cp deploy/alerts_test.yaml "$dir"
	refused FurrowWorkspacesHeld promtool test rules "$dir/alerts_test.yaml"
}

check_compose() {
	compose() { docker-compose --env-file /dev/null --file "$1" config --quiet; }
	POSTGRES_PASSWORD='' refused POSTGRES_PASSWORD compose deploy/compose.yaml
	POSTGRES_PASSWORD=x compose deploy/compose.yaml
	sed 's/stop_grace_period/stop_grace/' deploy/compose.yaml >"$dir/compose.yaml"
	POSTGRES_PASSWORD=x refused stop_grace compose "$dir/compose.yaml"
}

# systemd-analyze exits 0 after a setting that it ignores, so any output counts as a failure.
verify_units() {
	local unit output version unknown=
	read -r _ version _ < <(systemd-analyze --version)
	((version >= 254)) || unknown='/^DelegateSubgroup=/d'
	for unit in deploy/systemd/*.service; do
		sed -e "s|=/usr/bin/furrow |=$(type -P true) |" -e "$unknown" -e "$1" "$unit" >"$dir/${unit##*/}"
	done
	output=$(systemd-analyze verify --man=no "$dir"/*.service 2>&1) && [ -z "$output" ] || { echo "$output" && return 1; }
}

check_units() {
	command -v systemd-analyze >/dev/null || fail "the units need systemd-analyze; run this on Linux with systemd installed"
	verify_units ''
	refused ProtectSistem verify_units s/ProtectSystem/ProtectSistem/
}

start_apiserver() {
	local token peer=http://127.0.0.1:$((port + 2)) store=http://127.0.0.1:$((port + 1))
	token=$(openssl rand -hex 16)
	echo "$token,check,check,system:masters" >"$dir/tokens.csv"
	openssl genrsa -out "$dir/accounts.key" 2048 2>/dev/null
	etcd --data-dir "$dir/etcd" --listen-client-urls "$store" --advertise-client-urls "$store" \
		--listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer" >"$dir/etcd.log" 2>&1 &
	started+=($!)
	kube-apiserver --etcd-servers "$store" --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "$port" \
		--endpoint-reconciler-type none --service-cluster-ip-range 10.0.0.0/24 --cert-dir "$dir/certs" \
		--token-auth-file "$dir/tokens.csv" --authorization-mode RBAC --service-account-issuer check \
		--service-account-key-file "$dir/accounts.key" --service-account-signing-key-file "$dir/accounts.key" >"$dir/apiserver.log" 2>&1 &
	started+=($!)
	export KUBECONFIG=$dir/kubeconfig KUBECACHEDIR=$dir/cache
	cat >"$KUBECONFIG" <<-YAML
		current-context: check
		contexts: [{name: check, context: {cluster: check, user: check, namespace: furrow}}]
		clusters: [{name: check, cluster: {server: "https://127.0.0.1:$port", certificate-authority: "$dir/certs/apiserver.crt"}}]
		users: [{name: check, user: {token: "$token"}}]
	YAML
	local deadline=$((SECONDS + 300))
	until kubectl get --raw /readyz >/dev/null 2>&1; do
		if ! kill -0 "${started[0]}" || ! kill -0 "${started[1]}" || [ $SECONDS -gt $deadline ]; then
			tail -n 5 "$dir/etcd.log" "$dir/apiserver.log"
			fail "the API server did not start; if a port is taken, set PORT to the first of three free ones"
		fi
		sleep 2
	done
}

# apply_edited SED applies the manifests, changed by a sed script.
apply_edited() {
	sed "$1" "$dir/manifests.yaml" | kubectl apply --server-side --validate=strict --warnings-as-errors "${@:2}" --filename -
}

# admit_pod WORKLOAD SED does what the workload's controller would, since pod security is enforced only on pods.
admit_pod() {
	local spec claim='{"name":"spool","persistentVolumeClaim":{"claimName":"spool"}}'
	spec=$(kubectl get "$1" --output jsonpath='{.spec.template.spec}' | sed -e "s/\"volumes\":\[/&$claim,/" -e "$2")
	kubectl create --dry-run=server --validate=strict --filename - <<<"{\"apiVersion\":\"v1\",\"kind\":\"Pod\",\"metadata\":{\"name\":\"${1#*/}\"},\"spec\":$spec}"
}

check_kubernetes() {
	kubectl kustomize deploy/kubernetes >"$dir/manifests.yaml"
	start_apiserver
	apply_edited ''
	kubectl create serviceaccount default # No controller runs to make it.
	admit_pod deployment/furrow-server ''
	admit_pod statefulset/furrow-worker ''
	refused readynessProbe apply_edited s/readinessProbe/readynessProbe/ --dry-run=server
	refused 'would violate PodSecurity' apply_edited 's/runAsNonRoot: true/runAsNonRoot: false/' --dry-run=server
	refused 'violates PodSecurity' admit_pod statefulset/furrow-worker 's/"allowPrivilegeEscalation":false/"allowPrivilegeEscalation":true/'
}

[ $# -gt 0 ] || set -- alerts compose units kubernetes
for part in "$@"; do
	declare -F "check_$part" >/dev/null || fail "no part is named $part; use alerts, compose, units or kubernetes"
	echo "== $part"
	"check_$part"
done
echo "All is well."
