#!/bin/bash
# Runs PostgreSQL, three servers and two workers on this machine, applies an example, and cleans up on Ctrl-C.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/tools.sh tofu provider-random postgres
export PATH="$PWD/bin:$PWD/.tools/bin:$PATH"
unset "${!FURROW_@}"

port=${PORT:-8180}
dir=$(mktemp -d "${TMPDIR:-/tmp}/furrow-cluster.XXXXXX")
database=() servers=() workers=()

stop() { [ $# -eq 0 ] || { kill "$@" 2>/dev/null || true; wait "$@" || true; }; }
cleanup() {
	trap '' INT TERM
	echo "Stopping the workers, then the servers, then PostgreSQL."
	stop ${workers[@]+"${workers[@]}"}
	stop ${servers[@]+"${servers[@]}"}
	stop ${database[@]+"${database[@]}"}
	rm -rf "$dir"
}
trap cleanup EXIT
trap 'exit 0' INT TERM

# start NAME COMMAND... gives the command its own process group, so that Ctrl-C does not stop all at once.
start() {
	set -m
	"${@:2}" </dev/null >"$dir/$1.log" 2>&1 &
	set +m
}

# await NAME PID TEXT waits for a line in a log.
await() {
	until grep -qs "$3" "$dir/$1.log"; do
		kill -0 "$2" 2>/dev/null || { cat "$dir/$1.log"; echo "$1 did not start. If a port is taken, set PORT to the first of four free ones."; exit 1; }
		sleep 0.2
	done
}

# PostgreSQL refuses to run as root.
as_user=(env)
[ "$(id -u)" != 0 ] || as_user=(unshare --map-user=1000 --map-group=1000)
secret() { od -An -N32 -tx1 /dev/urandom | tr -d ' \n'; }
secret >"$dir/key"
secret >"$dir/password"
"${as_user[@]}" initdb --no-sync --auth=scram-sha-256 --pwfile="$dir/password" --username=furrow --encoding=UTF8 --locale=C "$dir/postgres" >/dev/null
start postgres "${as_user[@]}" postgres -D "$dir/postgres" -h 127.0.0.1 -p $((port + 3)) -k ''
database=($!)
await postgres $! 'ready to accept connections'

urls=
for i in 0 1 2; do
	FURROW_DATABASE="postgres://furrow:$(<"$dir/password")@127.0.0.1:$((port + 3))/postgres?sslmode=disable" \
		start "server-$i" furrow server --data "$dir/server-$i" --listen "127.0.0.1:$((port + i))" --key-file "$dir/key" --workers 0
	servers+=($!)
	urls+="${urls:+,}http://127.0.0.1:$((port + i))"
done
for i in 0 1 2; do await "server-$i" "${servers[i]}" 'Furrow is serving'; done

# shellcheck disable=SC1091 # the server has just written it
. "$dir/server-0/env"
token=$(furrow pool token create default --description demo)
for i in 0 1; do
	FURROW_URL=$urls FURROW_TOKEN=$token TF_CLI_CONFIG_FILE="$PWD/.tools/mirror.tfrc" FURROW_OFFLINE=true \
		start "worker-$i" furrow worker --data "$dir/worker-$i" --work-root "$dir/work" --worker-name "worker-$i"
	workers+=($!)
done

furrow apply --wait -f - <<'YAML'
apiVersion: furrow/v1
kind: Stack
metadata: {name: demo}
spec:
  workspaces:
    - name: name
      spec:
        sync: {enabled: true, period: 1m}
        module: |
          resource "random_pet" "it" {}
          output "name" { value = random_pet.it.id }
    - name: greeting
      spec:
        varsFrom: {name: {workspace: name, output: name}}
        module: |
          variable "name" {}
          resource "terraform_data" "it" { input = "Hello, ${var.name}" }
          output "text" { value = terraform_data.it.output }
YAML
furrow worker list

cat <<TEXT

The servers are at ${urls//,/, }, and the logs are in $dir. In another shell:

  export PATH="$PWD/bin:\$PATH"; . $dir/server-0/env
  kill -9 ${servers[1]} ${servers[2]} ${workers[0]}    # two servers and a worker
  furrow sync name                 # what is left does the work

Ctrl-C stops everything, and deletes it.
TEXT
wait "${database[0]}"
