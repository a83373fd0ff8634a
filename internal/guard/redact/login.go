package redact

import (
	"slices"
	"strings"
)

// logins lists the "user:password" parts of a value's URLs, and of the addresses that have no scheme.
func logins(value string) []string {
	infos := Userinfos(value)
	for word := range strings.FieldsSeq(value) {
		if info := bareLogin(word); info != "" {
			infos = append(infos, info)
		}
	}
	return infos
}

// Userinfos lists what stands between "://" and "@" in each of a value's URLs.
// It takes a password with a "/" in it too, as people write them and many drivers read them.
func Userinfos(value string) (infos []string) {
	parts := strings.Split(value, urlMark)
	for i, rest := range parts[1:] {
		if end := strings.IndexAny(rest, " \t\r\n"); end >= 0 {
			rest = rest[:end]
		}
		if at := userinfoEnd(parts[i], rest); at > 0 {
			infos = append(infos, rest[:at])
		}
	}
	return infos
}

// userinfoEnd finds the "@" before a URL's host, or gives -1. Its arguments are what stands on each side of "://".
func userinfoEnd(scheme, rest string) int {
	authority, _, _ := strings.Cut(rest, "/")
	at := strings.LastIndexByte(authority, '@')
	user, port, hasColon := strings.Cut(authority, ":")
	if !hasColon || strings.HasPrefix(user, "[") {
		return at
	}
	if isDatabaseScheme(scheme) { // The path of such a URL has no "@".
		beforeQuery, _, _ := strings.Cut(rest, "?")
		at = max(at, strings.LastIndexByte(beforeQuery, '@'))
	}
	port, _, _ = strings.Cut(port, ",")
	isPort := port != "" && (consistsOf(port, isDigit) || port[0] == '$' || port[0] == '{')
	first := strings.IndexByte(rest, '@')
	if at >= 0 || isPort || first < 0 || strings.HasSuffix(scheme, "file") {
		return at
	}
	host, _, _ := strings.Cut(rest[first:], "/")
	return first + strings.LastIndexByte(host, '@')
}

func isDatabaseScheme(text string) bool {
	scheme := text[strings.LastIndexFunc(text, func(r rune) bool { return r != '+' && notAlphanumeric(r) })+1:]
	return hasAny(scheme, "postgres", "mysql", "mariadb", "mssql", "sqlserver", "mongodb", "redis", "amqp")
}

// bareLogin gives the login of an address such as user:password@tcp(db:3306)/app or user:password@db:5432, or else "".
// A mail address, an image with its digest and a package with its version have none.
func bareLogin(address string) string {
	at := strings.LastIndexByte(address, '@')
	if at < 0 || strings.Contains(address, urlMark) {
		return ""
	}
	user, password, _ := strings.Cut(address[:at], ":")
	user = user[strings.LastIndexAny(user, `="'`)+1:]
	if user == "" || password == "" || strings.Contains(user, "/") || isListed(user, " mailto sip sips xmpp npm ") {
		return ""
	}
	server, _, hasPath := strings.Cut(address[at+1:], "/")
	_, port, _ := strings.Cut(strings.TrimRight(server, `"'`), ":")
	isGoDriver := server == "" && hasPath || slices.ContainsFunc([]string{"(", "tcp(", "tcp4(", "tcp6(", "unix(", "cloudsql("}, func(start string) bool {
		return strings.HasPrefix(server, start)
	})
	hasPort := port != "" && consistsOf(port, isDigit)
	if isGoDriver || hasPort || hasPath && !strings.Contains(password, "/") {
		return user + ":" + password
	}
	return ""
}

// hasPassword reports whether an address in a value has any password, even a common word, for another machine than this.
func hasPassword(value string) bool {
	return slices.ContainsFunc(logins(value), func(info string) bool {
		_, password, _ := strings.Cut(info, ":")
		local := strings.Replace(value, info+"@tcp(", info+"@", 1)
		return password != "" && !hasAny(local, info+"@localhost", info+"@127.0.0.1", info+"@/")
	})
}

// WithoutUserinfo takes the user and password out of each URL in a value.
func WithoutUserinfo(value string) string {
	for _, info := range Userinfos(value) {
		value = strings.Replace(value, urlMark+info+"@", urlMark, 1)
	}
	return value
}
