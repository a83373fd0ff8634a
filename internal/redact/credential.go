package redact

import (
	"slices"
	"strings"
)

// IsCredential reports whether a variable holds a credential, going by its name and by its value.
func IsCredential(name, value string) bool {
	return isNamedCredential(name, value) || len(embedded(value)) > 0 || hasPassword(value) || New().Text(value) != value
}

// isNamedCredential reports whether the whole of a value is a secret.
func isNamedCredential(name, value string) bool {
	words := nameWords(name)
	switch {
	case value == "" || len(words) == 0 || isSwitch(value) || isPath(value) || isKeyFile(value):
		return false
	case words[0] == "BUNDLE" && strings.Contains(name, "__") && !slices.Contains([]string{"BUILD", "LOCAL", "MIRROR"}, words[min(1, len(words)-1)]):
		return strings.Contains(value, ":") || SecretShape(value) // Bundler names a login after its host
	case strings.Contains(value, urlMark) && (slices.Contains(words, "WEBHOOK") || slices.Contains(words, "DSN")):
		return SecretShape(value)
	}
	return namesSecret(words)
}

// nameWords splits a name such as DB_PASSWORD, proxyPassword or x-api-key into words, in capitals.
func nameWords(name string) []string {
	var spaced []byte
	for i := range len(name) {
		if i > 0 && isLower(name[i-1]) && isUpper(name[i]) {
			spaced = append(spaced, ' ')
		}
		spaced = append(spaced, name[i])
	}
	return strings.FieldsFunc(strings.ToUpper(string(spaced)), func(r rune) bool { return r < 'A' || r > 'Z' })
}

// namesSecret goes by the last word that tells: GH_TOKEN_WORK is a secret, and TOKEN_URL is not.
func namesSecret(words []string) bool {
	name := "_" + strings.Join(words, "_") + "_"
	if hasAny(name, "_PUBLIC_", "_PUBLISHABLE_", "_GIT_CONFIG_KEY_") && !hasAny(name, "SECRET", "PASSWORD", "PRIVATE") {
		return false
	}
	if hasAny(name, "_ACCESS_KEY_ID_", "_BW_SESSION_", "_OP_SESSION_", "_DOCKER_AUTH_CONFIG_", "_VAULT_SECRET_ID_") {
		return true
	}
	for i, word := range slices.Backward(words) {
		before, isLast := words[max(0, i-1)], i == len(words)-1
		switch {
		case isListed(word, describingWords):
			return false
		case word == "KEY":
			return i == 0 && isLast || i > 0 && !isListed(before, ordinaryKeys)
		case word == "TOKEN" && isListed(before, ordinaryTokens):
			return false
		case word == "PWD", word == "PASS", word == "PAT", word == "PW":
			return i > 0 && !isListed(before, ordinaryPasses)
		case isLast && isListed(word, " AUTH AUTHORIZATION COOKIE JWT BEARER SALT PEPPER MNEMONIC KEYS SECRETS "):
			return word != "KEYS" || before == "API" || before == "APP"
		case hasAnySuffix(word, "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS", "CREDS",
			"APIKEY", "AUTHKEY", "SECRETKEY", "ACCESSKEY", "PRIVATEKEY", "SSHPASS", "DBPASS"):
			return true
		}
	}
	return false
}

// Each of these lists has a space on both sides of every word.
const (
	// describingWords follow a secret's name in that of a variable which only says something about it.
	describingWords = " FILE FILES PATH DIR FOLDER SOCK SOCKET URL URI ENDPOINT HOST PORT DOMAIN NAME ID IDS ARN REF USER USERNAME EMAIL " +
		"TTL TIMEOUT EXPIRY EXPIRES EXPIRE EXPIRATION LIFETIME AGE SECONDS MINUTES HOURS DAYS MS LIMIT BUDGET COUNT LENGTH LEN SIZE BITS MIN MAX ROUNDS " +
		"TYPE FORMAT ALGORITHM ALG METHOD MODE SCHEME POLICY VERSION REGION HEADER PREFIX FIELD ISSUER AUDIENCE SCOPE SCOPES ALIAS " +
		"HELPER COMMAND CMD PROGRAM PROMPT STORE STORAGE BACKEND PROVIDER SOURCE MANAGER CACHE ENABLED DISABLED REQUIRED BINDINGS OPTS OPTIONS "

	ordinaryKeys   = " CACHE SORT PARTITION FOREIGN IDEMPOTENCY ROUTING PROJECT HOT META PREFIX LEADER GPG SITE OBJECT "
	ordinaryTokens = " PER MAX MIN EOS BOS PAD UNK STOP PAGE STARTUP ACTIVATION "
	ordinaryPasses = " PROXY FIRST SECOND SINGLE MULTI RENDER OLD INIT ORIGINAL "
)

func isListed(word, list string) bool { return strings.Contains(list, " "+word+" ") }

func hasAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}

func hasAnySuffix(s string, ends ...string) bool {
	return slices.ContainsFunc(ends, func(end string) bool { return strings.HasSuffix(s, end) })
}

func isSwitch(value string) bool {
	return isListed(strings.ToLower(value), " 0 1 true false yes no on off none null ")
}

// isKeyFile knows the name of a file of keys, wherever that lies.
func isKeyFile(value string) bool {
	return !strings.Contains(value, urlMark) && hasAnySuffix(value, ".json", ".pem", ".key", ".p8", ".p12", ".pfx", ".jks", ".txt", ".yaml", ".yml")
}

// embedded finds the secrets inside a longer value: in the userinfo of its URLs, and in pairs such as "Password=…;".
func embedded(value string) (secrets []string) {
	for _, info := range userinfos(value) {
		user, password, _ := strings.Cut(info, ":")
		if SecretShape(user) {
			secrets = append(secrets, user)
		}
		if password != "" && !isCommon(password) {
			secrets = append(secrets, password)
		}
	}
	for i := range len(value) {
		if value[i] == '=' || value[i] == ':' {
			if secret := pairSecret(value[max(0, i-2*maxField):i], value[i], value[i+1:min(len(value), i+maxToken)]); secret != "" {
				secrets = append(secrets, secret)
			}
		}
	}
	return secrets
}

// pairSecret gives the value that follows a separator, if the name before it is a secret's.
func pairSecret(before string, separator byte, after string) string {
	before, quoted := strings.CutSuffix(before, `"`)
	name := before[strings.LastIndexFunc(before, func(r rune) bool { return r > 'z' || !dashed.has(byte(r)) })+1:]
	isHeader := strings.HasPrefix(after, " ") && (strings.Contains(name, "-") || strings.EqualFold(name, "Authorization"))
	if separator == ':' && !quoted && !isHeader {
		return "" // it may be prose, a list of folders, or a host and port
	}
	words := nameWords(name)
	isKey := slices.Equal(words, []string{"KEY"})
	if !namesSecret(words) && !isListed(strings.ToUpper(name), " PWD SIG SIGNATURE ") {
		return ""
	}
	after = strings.TrimLeft(after, ` "'`)
	if scheme, rest, ok := strings.Cut(after, " "); ok && isListed(strings.ToUpper(scheme), " BEARER BASIC TOKEN ") {
		after = rest
	}
	if end := strings.IndexAny(after, " \t\r\n\"';&,"); end >= 0 {
		after = after[:end]
	}
	if len(after) < minLiteral || isCommon(after) || isPath(after) || isKey && !SecretShape(after) {
		return ""
	}
	return after
}

// hasPassword reports whether a URL in a value has any password, even a common word, for another machine than this.
func hasPassword(value string) bool {
	return slices.ContainsFunc(userinfos(value), func(info string) bool {
		_, password, _ := strings.Cut(info, ":")
		return password != "" && !hasAny(value, info+"@localhost", info+"@127.0.0.1")
	})
}

// userinfos lists what stands between "://" and "@" in each of a value's URLs.
func userinfos(value string) (infos []string) {
	for _, rest := range strings.Split(value, urlMark)[1:] {
		if end := strings.IndexAny(rest, "/ \t\r\n"); end >= 0 {
			rest = rest[:end]
		}
		if at := strings.LastIndexByte(rest, '@'); at > 0 {
			infos = append(infos, rest[:at])
		}
	}
	return infos
}

// WithoutUserinfo takes the user and password out of each URL in a value.
func WithoutUserinfo(value string) string {
	for _, info := range userinfos(value) {
		value = strings.Replace(value, urlMark+info+"@", urlMark, 1)
	}
	return value
}
