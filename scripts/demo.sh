#!/bin/sh
# Runs `bin/furrow demo [--aws|--pull-request]` with the programs that it needs, and installs no others.
set -eu
cd "$(dirname "$0")/.."

providers="provider-local provider-random"
if [ "${1:-}" = --aws ]; then
	providers=provider-aws
	command -v moto_server >/dev/null || scripts/tools.sh moto
elif [ "${1:-}" = --pull-request ]; then
	providers=
	command -v gitea >/dev/null || scripts/tools.sh gitea
fi

# Without micromamba, Furrow downloads tofu itself, and tofu gets providers from its registry.
if command -v micromamba >/dev/null; then
	command -v tofu >/dev/null || scripts/tools.sh tofu
	if [ -n "$providers" ]; then
		# shellcheck disable=SC2086 # one word for each provider
		scripts/tools.sh $providers
		export TF_CLI_CONFIG_FILE="$PWD/.tools/mirror.tfrc"
	fi
fi

export PATH="$PATH:$PWD/.tools/bin"
exec bin/furrow demo "$@"
