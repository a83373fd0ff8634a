package sandbox

import (
	"os/user"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/sandbox/toolconf"
)

// Credentials lists the folders and files in which a user's tools keep keys:
// under env's HOME, under the account's own home, and where env's variables
// move them. Confined commands cannot read them, and policy guards them from
// file tools. Files of settings are among them while they hold a secret.
// The paths are absolute and clean, and need not exist or be real.
//
// belay's default folders are among them, for when it is using others. Those in
// use can never be granted, so callers check for them first.
//
// A variable's folder is not listed whole if it holds a home, the system, or
// env's PWD, which callers set to the workspace.
func Credentials(env []string) []string {
	get := func(key string) string { return Getenv(env, key) }
	homes := []string{get("HOME")}
	if account, err := user.Current(); err == nil && account.HomeDir != homes[0] { // Go caches the account.
		homes = append(homes, account.HomeDir)
	}
	needed := append([]string{get("PWD"), "/usr/bin", "/etc", "/tmp", "/dev/shm"}, homes...)

	var paths []string
	for _, home := range homes {
		paths = append(paths, under(home, homeCredentials()...)...)
	}
	for _, b := range credentialBases() {
		for _, home := range homes {
			paths = append(paths, under(filepath.Join(home, b.usual), b.names...)...)
		}
		moved := under(get(b.variable), b.names...)
		paths = append(paths, slices.DeleteFunc(moved, func(path string) bool { return holdsAny(path, needed) })...)
	}
	for variable, keys := range credentialVariables() {
		values := []string{get(variable)}
		if variable == "KUBECONFIG" {
			values = filepath.SplitList(values[0])
		}
		for _, path := range values {
			switch {
			case !filepath.IsAbs(path):
			case holdsAny(path, needed):
				paths = append(paths, under(path, keys...)...)
			default:
				paths = append(paths, filepath.Clean(path))
			}
		}
	}
	paths = append(paths, toolconf.WithSecrets(get)...)
	slices.Sort(paths)
	return slices.Compact(paths)
}

// AgentStates names the folder, under XDG_STATE_HOME, in which the agents of a server's sessions keep their conversations.
const AgentStates = "belay-agents"

func homeCredentials() []string {
	return []string{
		".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".oci", ".password-store", ".pki",
		".netrc", ".git-credentials", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".vault-token",
		".gem/credentials", ".terraform.d/credentials.tfrc.json", ".mozilla",
		".boto", ".s3cfg", ".passwd-s3fs", ".databrickscfg", ".snowflake", ".snowsql/config", ".dbt/profiles.yml", ".mylogin.cnf", ".pg_service.conf",
		".terraformrc", ".pulumi/credentials.json", ".fly/config.yml", ".railway/config.json", ".wrangler/config", ".modal.toml", ".doppler",
		".aliyun", ".bluemix", ".civo.json", ".linode-cli", ".mc/config.json", ".talos", ".minikube/profiles", ".sentryclirc", ".circleci/cli.yml",
		".kaggle", ".huggingface/token", ".supabase/access-token", ".expo/state.json", ".composer/auth.json", ".hex/hex.config",
		".subversion/auth", ".git-credential-cache", ".gcm/store", ".authinfo", ".authinfo.gpg", ".msmtprc", ".op", ".1password", ".thunderbird",
		".claude", ".claude.json", ".codex", ".gemini", ".pi/agent",
		".qwen/oauth_creds.json", ".copilot/config.json", ".aider/oauth-keys.env", ".continue/.env",
		".bash_history", ".zsh_history", ".zsh_sessions", ".sh_history", ".python_history", ".node_repl_history",
		".psql_history", ".mysql_history", ".rediscli_history",
		"Library/Keychains", "Library/Cookies", "Library/Application Support/belay",
		"Library/Application Support/Google/Chrome", "Library/Application Support/Firefox", "Library/Application Support/com.vercel.cli",
	}
}

// credentialBase is a folder that a variable moves, and that holds more than keys.
type credentialBase struct {
	variable string
	usual    string // usual is the folder's default path under a home.
	names    []string
}

func credentialBases() []credentialBase {
	return []credentialBase{
		{"XDG_CONFIG_HOME", ".config", []string{
			"belay", "gcloud", "gh", "glab-cli", "hub", "git/credentials", "op", "rclone", "google-chrome", "chromium",
			"BraveSoftware", "microsoft-edge", "mozilla", "Slack", "1Password", "Bitwarden", "Bitwarden CLI", "sops/age",
			"doctl", "hcloud", "scw", "stripe", "netlify", "ngrok", "argocd", "openstack", "tea", "github-copilot", ".wrangler/config",
			"configstore/firebase-tools.json", "containers/auth.json", "helm/registry", "composer/auth.json", "pypoetry/auth.toml",
			"opencode", "goose/secrets.yaml",
		}},
		{"XDG_DATA_HOME", ".local/share", []string{
			"belay", "keyrings", "kwalletd", "python_keyring", "opencode", "com.vercel.cli", "gem/credentials", "uv/credentials",
			"fish/fish_history", "atuin",
		}},
		{"XDG_CACHE_HOME", ".cache", []string{"huggingface/token", "huggingface/stored_tokens", "git/credential"}},
		{"XDG_STATE_HOME", ".local/state", []string{AgentStates}},
		{"HF_HOME", ".cache/huggingface", []string{"token", "stored_tokens"}},
		{"GEMINI_CLI_HOME", "", []string{".gemini"}},
		{"CARGO_HOME", ".cargo", []string{"credentials", "credentials.toml"}},
	}
}

// credentialVariables name a file or folder of keys. A folder comes with the
// names to guard in it where it cannot be guarded whole.
func credentialVariables() map[string][]string {
	return map[string][]string{
		"GNUPGHOME": {"private-keys-v1.d", "secring.gpg"}, "DOCKER_CONFIG": {"config.json"}, "PASSWORD_STORE_DIR": nil,
		"GH_CONFIG_DIR": {"hosts.yml"}, "GLAB_CONFIG_DIR": {"config.yml"},
		"CLOUDSDK_CONFIG":   {"credentials.db", "access_tokens.db", "application_default_credentials.json", "legacy_credentials"},
		"AZURE_CONFIG_DIR":  {"msal_token_cache.json", "service_principal_entries.json"},
		"CLAUDE_CONFIG_DIR": {".credentials.json"}, "CODEX_HOME": {"auth.json"}, "PI_CODING_AGENT_DIR": {"auth.json"},

		"AWS_SHARED_CREDENTIALS_FILE": nil, "AWS_CONFIG_FILE": nil, "AWS_WEB_IDENTITY_TOKEN_FILE": nil,
		"GOOGLE_APPLICATION_CREDENTIALS": nil, "OCI_CLI_CONFIG_FILE": nil, "KUBECONFIG": nil, "REGISTRY_AUTH_FILE": nil,
		"NETRC": nil, "NPM_CONFIG_USERCONFIG": nil, "npm_config_userconfig": nil, "PGPASSFILE": nil,
		"RCLONE_CONFIG": nil, "HF_TOKEN_PATH": nil, "HISTFILE": nil,
		"SOPS_AGE_KEY_FILE": nil, "PGSERVICEFILE": nil, "DATABRICKS_CONFIG_FILE": nil, "TALOSCONFIG": nil, "ANSIBLE_VAULT_PASSWORD_FILE": nil,
	}
}

func under(dir string, names ...string) (paths []string) {
	if filepath.IsAbs(dir) {
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

// holdsAny reports whether a path is, or lies above, one of some others, as
// they are written or once links are followed.
func holdsAny(path string, others []string) bool {
	holds := func(dir, other string) bool {
		return filepath.IsAbs(other) && Holds(dir, filepath.Clean(other))
	}
	real, err := filepath.EvalSymlinks(path)
	return slices.ContainsFunc(others, func(other string) bool {
		if holds(filepath.Clean(path), other) {
			return true
		}
		if err != nil {
			return false
		}
		target, _ := filepath.EvalSymlinks(other)
		return holds(real, target)
	})
}

// StartupFiles lists the files and folders in a home from which the person's shell, git, editor or
// desktop runs code without being asked to. They matter where the home is writable: as the
// workspace, or by an approval for something else in it.
func StartupFiles(home string) []string {
	if !filepath.IsAbs(home) {
		return nil
	}
	return under(home,
		".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".bashrc.d",
		".zshrc", ".zshenv", ".zprofile", ".zlogin", ".zlogout", ".config/fish", ".xprofile", ".xinitrc",
		".gitconfig", ".config/git", ".vimrc", ".config/nvim", ".tmux.conf",
		".config/autostart", ".config/systemd", ".config/environment.d", "Library/LaunchAgents",
		"bin", ".local/bin",
	)
}
