#!/usr/bin/env bash
# Installs pinned programs into .tools/, each at most once.
#
#   scripts/tools.sh tofu provider-local postgres
#
# Programs are linked into .tools/bin. Providers go into the filesystem mirror .tools/mirror,
# which the CLI configuration .tools/mirror.tfrc names as their only source.
# Another version of an engine, such as terraform@1.5.7, stays in .tools/installed/terraform-1.5.7/bin.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
tools=$root/.tools
micromamba_release=2.3.2-0

case "$(uname -s)-$(uname -m)" in
Linux-x86_64) platform=linux_amd64 conda_platform=linux-64 ;;
Linux-aarch64) platform=linux_arm64 conda_platform=linux-aarch64 ;;
Darwin-x86_64) platform=darwin_amd64 conda_platform=osx-64 ;;
Darwin-arm64) platform=darwin_arm64 conda_platform=osx-arm64 ;;
*) echo "tools.sh: $(uname -sm) is not supported; use Linux or macOS" >&2 && exit 1 ;;
esac

pin() {
	case $1 in
	tofu) echo 1.11.5 ;;
	terraform) echo 1.15.5 ;;
	tofu@* | terraform@*) echo "${1#*@}" ;;
	postgres) echo 18.6 ;;
	golangci-lint) echo 2.12.2 ;;
	moto) echo 5.1.22 ;;
	git-lfs) echo 3.7.1 ;;
	mercurial) echo 7.1.2 ;;
	gitea) echo 1.25.5 ;;
	provider-aws) echo 6.46.0 ;;
	provider-external) echo 2.4.0 ;;
	provider-helm) echo 3.1.2 ;;
	provider-local) echo 2.9.0 ;;
	provider-null) echo 3.3.0 ;;
	provider-random) echo 3.9.0 ;;
	provider-time) echo 0.14.0 ;;
	fake-gcs-server) echo 1.56.1 ;;
	azurite) echo 3.35.0 ;;
	kubernetes) echo 1.34.3 ;;
	etcd) echo 3.4.16 ;;
	docker-compose) echo 5.5.1 ;;
	chromium | promtool) echo system ;;
	*) echo "tools.sh: no tool is named $1" >&2 && return 1 ;;
	esac
}

# Prints the path of micromamba, downloading its makers' build if there is none.
find_micromamba() {
	command -v micromamba && return
	local own=$tools/micromamba/micromamba
	if [ ! -x "$own" ]; then
		local url=${MICROMAMBA_RELEASES:-https://github.com/mamba-org/micromamba-releases/releases/download}
		mkdir -p "$tools/micromamba"
		(cd "$root" && go run ./scripts/download "$url/$micromamba_release/micromamba-$conda_platform" "$own") >&2 || return 1
	fi
	echo "$own"
}

conda_install() {
	local micromamba
	micromamba=$(find_micromamba)
	"$micromamba" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >/dev/null
}

link() {
	for program in "$@"; do
		ln -sf "$prefix/bin/$program" "$tools/bin/$program"
	done
}

install_provider() {
	local type=$1 binary
	conda_install --no-deps "terraform-provider-$type=$version"
	binary=$(find "$prefix" -type f -name "terraform-provider-$type*" -perm -u+x | head -n 1)
	# Each engine has its own default host for hashicorp/NAME.
	for host in registry.terraform.io registry.opentofu.org; do
		local dir=$tools/mirror/$host/hashicorp/$type/$version/$platform
		mkdir -p "$dir"
		ln -f "$binary" "$dir/terraform-provider-${type}_v$version"
	done
	printf 'provider_installation {\n  filesystem_mirror {\n    path = "%s"\n  }\n}\n' "$tools/mirror" >"$tools/mirror.tfrc"
}

install_azurite() {
	conda_install nodejs=22
	PATH=$prefix/bin:$PATH npm install --silent --no-audit --no-fund --global --prefix "$prefix" "azurite@$version"
	printf '#!/bin/sh\nexec "%s" "%s" "$@"\n' "$prefix/bin/node" "$prefix/bin/azurite-blob" >"$tools/bin/azurite-blob"
	chmod +x "$tools/bin/azurite-blob"
}

# The browser is the system's, since Debian keeps only its newest build.
install_chromium() {
	local program as_root=(env)
	for program in chromium chromium-browser google-chrome "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"; do
		if program=$(command -v "$program") && "$program" --version >/dev/null 2>&1; then
			ln -sf "$program" "$tools/bin/chromium"
			return
		fi
	done
	[ "$(id -u)" = 0 ] || as_root=(sudo env)
	if command -v apt-get >/dev/null && "${as_root[@]}" apt-get update -qq &&
		"${as_root[@]}" DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends chromium fonts-inter fonts-dejavu-core >/dev/null; then
		ln -sf "$(command -v chromium)" "$tools/bin/chromium"
		return
	fi
	echo "tools.sh: the web UI's tests need Chromium or Chrome on PATH; install one, and run this again" >&2
	return 1
}

# conda-forge's Prometheus has no promtool. Debian's package is only unpacked, since installing it starts a server.
install_promtool() {
	local program
	if program=$(command -v promtool); then
		ln -sf "$program" "$tools/bin/promtool"
	elif mkdir "$prefix" && (cd "$prefix" && { apt-get download -qq promtool || apt-get download -qq prometheus; } 2>/dev/null && dpkg-deb -x ./*.deb . && rm ./*.deb); then
		ln -sf "$prefix/usr/bin/promtool" "$tools/bin/promtool"
	else
		echo "tools.sh: put Prometheus's promtool on PATH, or run apt-get update; then run this again" >&2
		return 1
	fi
}

mkdir -p "$tools/bin" "$tools/installed"
for name in "$@"; do
	version=$(pin "$name")
	prefix=$tools/installed/${name%@*}-$version
	[ -e "$prefix.done" ] && continue
	echo "Installing ${name%@*} $version into .tools/"
	rm -rf "$prefix"
	case $name in
	tofu@*) conda_install "opentofu=$version" ;;
	terraform@*) conda_install "terraform=$version" ;;
	tofu) conda_install "opentofu=$version" && link tofu ;;
	terraform | golangci-lint | etcd | docker-compose) conda_install "$name=$version" && link "$name" ;;
	postgres) conda_install "postgresql=$version" && link initdb postgres ;;
	git-lfs) conda_install --no-deps "git-lfs=$version" && link git-lfs ;;
	gitea) conda_install --no-deps "gitea=$version" && link gitea ;;
	mercurial) conda_install "mercurial=$version" && link hg ;;
	moto) conda_install "moto=$version" python=3.12 flask flask-cors && link moto_server ;;
	kubernetes) conda_install "kubernetes-server=$version" "kubernetes-client=$version" && link kube-apiserver kubectl ;;
	promtool) install_promtool ;;
	provider-*) install_provider "${name#provider-}" ;;
	fake-gcs-server) GOBIN=$prefix/bin go install "github.com/fsouza/fake-gcs-server@v$version" && link "$name" ;;
	azurite) install_azurite ;;
	chromium) install_chromium ;;
	esac || { echo "tools.sh: could not install $name $version" >&2 && exit 1; }
	touch "$prefix.done"
done
