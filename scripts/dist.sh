#!/usr/bin/env bash
# Builds a release into dist/release: an archive for each target, a .deb for each Linux one, and SHA256SUMS.
#
#   scripts/dist.sh linux/amd64 windows/amd64
#
# The version is the one that Go derives from git, as for `go install`, unless VERSION gives another.
# It needs GNU tar and coreutils, with zip for Windows and dpkg-deb for Linux.
set -euo pipefail
cd "$(dirname "$0")/.."
export CGO_ENABLED=0 LC_ALL=C TZ=UTC
umask 022

fail() { echo "dist.sh: $*" >&2 && exit 1; }
need() { command -v "$1" >/dev/null || fail "$2 needs $1; install it"; }

[ $# -gt 0 ] || fail "name at least one target, such as linux/amd64"
for target in "$@"; do
	case $target in
	linux/amd64 | linux/arm64) need dpkg-deb "$target" ;;
	windows/amd64 | windows/arm64) need zip "$target" ;;
	darwin/amd64 | darwin/arm64) ;;
	*) fail "$target is not a target; use linux, darwin or windows, then /amd64 or /arm64" ;;
	esac
done
[[ $(tar --version) == *GNU* ]] || fail "this needs GNU tar"
[[ ${VERSION:-v0.0.0} =~ ^v[0-9]+\.[0-9]+\.[0-9]+([-+][0-9A-Za-z.+-]+)?$ ]] || fail "VERSION must look like v1.2.3 or v1.2.3-rc.1"

out=$PWD/dist/release
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# One commit always gives the same bytes.
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}

# build OS ARCH
build() {
	[ -e "$work/$1-$2" ] || GOOS=$1 GOARCH=$2 go build -trimpath -buildvcs=auto \
		-ldflags="-s -w -X furrow/internal/buildinfo.stamp=${VERSION:-}" -o "$work/$1-$2" ./cmd/furrow
}

# This machine's build tells the version, and writes the completions.
build "$(go env GOHOSTOS)" "$(go env GOHOSTARCH)"
furrow=$work/$(go env GOHOSTOS)-$(go env GOHOSTARCH)
read -r _ version _ < <("$furrow" version)
[[ $version == v* ]] || fail "Go found no version in git; set VERSION, as in VERSION=v1.2.3"
version=${version#v}
mkdir -p "$out" "$work/completions"
"$furrow" completion bash >"$work/completions/furrow.bash"
"$furrow" completion zsh >"$work/completions/_furrow"
"$furrow" completion fish >"$work/completions/furrow.fish"
"$furrow" completion powershell >"$work/completions/furrow.ps1"
# Other targets of this version stay, so that a release can be built in parts.
find "$out" -type f ! -name "furrow_${version}_*" -delete

settle() {
	chmod -R u=rwX,go=rX "$1"
	find "$1" -exec touch --date="@$SOURCE_DATE_EPOCH" {} +
}

# manual DIR copies the pages, and the files that they tell a user to take.
manual() { cp -R --parents README.md docs schemas deploy/alerts.yaml "$1"; }

# archive OS ARCH
archive() {
	local name=furrow_${version}_$1_$2 program=furrow
	[ "$1" != windows ] || program=furrow.exe
	install -D "$work/$1-$2" "$work/$name/$program"
	cp -R LICENSE "$work/completions" "$work/$name"
	manual "$work/$name"
	[ "$1" != linux ] || cp -R deploy/systemd "$work/$name"
	settle "$work/$name"
	if [ "$1" = windows ]; then
		(cd "$work" && find "$name" | sort | zip -q -X -@ "$name.zip" && mv "$name.zip" "$out")
	else
		tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner -cf - "$name" | gzip -n >"$out/$name.tar.gz"
	fi
}

# deb ARCH
deb() {
	local root=$work/deb-$1
	install -D "$work/linux-$1" "$root/usr/bin/furrow"
	install -D -m 644 -t "$root/usr/lib/systemd/system" deploy/systemd/*.service
	install -D -m 644 deploy/systemd/furrow.sysusers "$root/usr/lib/sysusers.d/furrow.conf"
	install -D -m 644 -t "$root/etc/furrow" deploy/systemd/*.env
	install -D -m 644 "$work/completions/furrow.bash" "$root/usr/share/bash-completion/completions/furrow"
	install -D -m 644 -t "$root/usr/share/zsh/vendor-completions" "$work/completions/_furrow"
	install -D -m 644 -t "$root/usr/share/fish/vendor_completions.d" "$work/completions/furrow.fish"
	install -D -m 644 LICENSE "$root/usr/share/doc/furrow/copyright"
	manual "$root/usr/share/doc/furrow"
	cp -R deploy/debian "$root/DEBIAN"
	# For Debian, it is ~ that puts a pre-release before its release.
	sed -i -e "s/@VERSION@/$(tr - '~' <<<"$version")/" -e "s/@ARCH@/$1/" \
		-e "s/@SIZE@/$(du -sk --apparent-size "$root/usr" | cut -f1)/" "$root/DEBIAN/control"
	(cd "$root" && find usr -type f | sort | xargs md5sum >DEBIAN/md5sums)
	settle "$root"
	chmod 600 "$root"/etc/furrow/*.env
	dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$out/furrow_${version}_$1.deb" >/dev/null
}

for target in "$@"; do
	os=${target%/*} arch=${target#*/}
	echo "Building furrow $version for $target"
	build "$os" "$arch"
	archive "$os" "$arch"
	[ "$os" != linux ] || deb "$arch"
done
cd "$out"
sha256sum furrow_* | tee SHA256SUMS
