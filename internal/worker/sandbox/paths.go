package sandbox

import (
	"os"
	"path/filepath"
	"strings"
)

// systemPaths may be read and executed. /etc and /proc are not given whole: the one holds services' secrets,
// and the other their command lines.
const systemPaths = `/usr /bin /sbin /lib /lib32 /lib64 /opt /nix/store
	/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/ca-bundle.pem /etc/ssl/openssl.cnf
	/etc/ca-certificates /var/lib/ca-certificates /etc/gnutls
	/etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/openssl.cnf /etc/crypto-policies /etc/krb5.conf
	/etc/resolv.conf /etc/hosts /etc/host.conf /etc/hostname /etc/nsswitch.conf /etc/gai.conf /etc/services /etc/protocols
	/etc/passwd /etc/group /etc/localtime /etc/timezone /etc/os-release /etc/mime.types
	/etc/profile /etc/profile.d /etc/bash.bashrc
	/etc/ld.so.cache /etc/gitconfig /etc/gitattributes /etc/ssh/ssh_config /etc/ssh/ssh_config.d /etc/ssh/ssh_known_hosts
	/etc/perl /etc/pip.conf /etc/ansible
	/proc/cpuinfo /proc/meminfo /proc/stat /proc/loadavg /proc/uptime /proc/version /proc/filesystems /proc/sys
	/sys/devices/system/cpu /sys/devices/virtual/dmi /sys/fs/cgroup /sys/kernel/mm`

// versionedPaths lists the system's paths whose names change with a program's version.
func versionedPaths() []string {
	python, _ := filepath.Glob("/etc/python3*") // The patterns are valid.
	java, _ := filepath.Glob("/etc/java*")
	return append(python, java...)
}

// systemDevices may be written too.
const systemDevices = "/dev/null /dev/zero /dev/full /dev/random /dev/urandom"

// systemSockets hold the sockets through which the C library looks up hosts and users.
const systemSockets = "/run/systemd/resolve /run/systemd/userdb /run/nscd /var/lib/sss/pipes"

// homeCredentials are where the clouds' tools, Helm and git keep their settings in the home directory.
// A run's home has copies. Helm cannot use its list of repositories without their cached indexes.
const homeCredentials = `.aws .azure .config/gcloud .kube .oci .aliyun .config/openstack .config/scw .vault-token
	.ssh .gitconfig .config/git .git-credentials .netrc .config/helm .cache/helm/repository .docker/config.json`

// homePlugins are where the engines and Helm look for plugins in the home directory. A run's home has links.
const homePlugins = ".terraform.d/plugins .local/share/terraform/plugins .local/share/opentofu/plugins " +
	".local/share/helm/plugins"

// homeTools are programs that lie among the credentials. They are linked to, since they are large.
const homeTools = ".azure/cliextensions .azure/bin .config/gcloud/virtenv"

// homeLogs lie among the credentials too, and grow without bound. A run starts without them.
const homeLogs = ".azure/logs .azure/commands .azure/telemetry .config/gcloud/logs .kube/cache/discovery " +
	".kube/cache/http .kube/http-cache"

// savedLogins are where other tools save a token when a run signs in. The worker's are not given to runs.
const savedLogins = `.terraform.d/credentials.tfrc.json .terraformrc .tofurc .config/opentofu .config/furrow
	.pgpass .my.cnf
	.config/gh .config/glab-cli .config/containers/auth.json .config/doctl .config/hcloud
	.config/argocd .config/op .config/sops
	.npmrc .pypirc .gnupg .boto .gsutil .s3cfg .databrickscfg .databricks
	.IdentityService .local/share/.IdentityService .tsh .cache/snowflake`

// movableSettings are the variables that name another directory for a tool which must write beside its credentials.
var movableSettings = []struct{ variable, usual string }{
	{"AZURE_CONFIG_DIR", ".azure"}, {"CLOUDSDK_CONFIG", ".config/gcloud"},
}

const serviceAccount = "/var/run/secrets/kubernetes.io/serviceaccount"

// credentials lists what the environment names for runs to read: the home directory's usual files,
// and each absolute path in a value, as in AWS_CONFIG_FILE, PATH or GIT_SSH_COMMAND.
func credentials(environ []string, home string) []string {
	var paths []string
	if filepath.IsAbs(home) {
		home = filepath.Clean(home)
		for name := range strings.FieldsSeq(homeCredentials + " " + homePlugins) {
			paths = append(paths, filepath.Join(home, name))
		}
	}
	separates := func(r rune) bool { return strings.ContainsRune(" \t\n:,='\"", r) }
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if name == "KUBERNETES_SERVICE_HOST" {
			paths = append(paths, serviceAccount)
		}
		words := strings.FieldsFunc(value, separates)
		if _, err := os.Stat(value); err == nil {
			words = []string{value}
		}
		for _, word := range words {
			path := filepath.Clean(word)
			// Two slashes are the rest of a URL.
			if !filepath.IsAbs(word) || strings.HasPrefix(word, "//") || path == "/" || within(home, path) {
				continue
			}
			paths = append(paths, path)
			// Kubernetes rotates a mounted file by putting a new directory behind this link.
			if _, err := os.Lstat(filepath.Join(filepath.Dir(path), "..data")); err == nil {
				paths = append(paths, filepath.Dir(path))
			}
		}
	}
	return paths
}

// ownSecrets lists where this user may keep a token for a server, or the way into its database.
func ownSecrets(getenv func(string) string) []string {
	paths := []string{
		"/etc/furrow", getenv("TF_CLI_CONFIG_FILE"), getenv("PGPASSFILE"), getenv("PGSERVICEFILE"),
		getenv("PGSSLKEY"),
	}
	// A worker that was started after `. DIR/env` knows of that server's directory.
	if config := getenv("TF_CLI_CONFIG_FILE"); config != "" {
		dir := filepath.Dir(filepath.Dir(config))
		if _, err := os.Stat(filepath.Join(dir, "server.lock")); err == nil {
			paths = append(paths, dir)
		}
	}
	for variable, names := range map[string]string{
		"HOME": ".config/furrow .terraformrc .tofurc .terraform.d/credentials.tfrc.json .pgpass " +
			".pg_service.conf .postgresql",
		"XDG_CONFIG_HOME": "furrow opentofu",
	} {
		for name := range strings.FieldsSeq(names) {
			if dir := getenv(variable); dir != "" {
				paths = append(paths, filepath.Join(dir, name))
			}
		}
	}
	return paths
}
