package redact

import "strings"

// commonWords stand where a secret would in development set-ups and templates, and all over ordinary code.
const commonWords = " access account admin administrator anonymous api app application auth backend base64 bearer cache change changeit changeme " +
	"changethis client cluster config console content context credential credentials data database db debug default demo dev develop developer " +
	"development disabled django docker dummy elastic empty enabled example fake false fixme flask foo bar baz foobar frontend grafana guest hello here " +
	"hidden homestead insecure internal jwt kafka key keyboard cat keycloak laravel llama lm local localhost localstack login manager mariadb master me minio " +
	"minioadmin mock mongo mongodb my needed ollama studio mypassword mysecret mysql neo4j nil no node none not nothing null oauth oauth2 off on optional oracle pass " +
	"passphrase passwd password pg placeholder postgres postgresql private prod production project public pw pwd python rabbit rabbitmq rails random " +
	"redacted redis replace request required response root runner sail sample sandbox secret secrets secure server service session set sha256 " +
	"something sqlite staging storage string supabase super symfony system tbd temp temporary test testing this todo token true ubuntu undefined " +
	"unknown unsafe unset unused user username vagrant value web wordpress world yes 1234 12345 123456 12345678 123456789 1234567890 "

// isCommon reports whether a value is no secret, whatever its name: a common word or two, a placeholder, or a reference to another variable.
func isCommon(value string) bool {
	lower := strings.ToLower(value)
	words := strings.FieldsFunc(lower, func(r rune) bool { return strings.ContainsRune("-_. ", r) })
	if len(words) == 0 || strings.Trim(lower, lower[:1]) == "" || isReference(value) || isTemplate(lower, words) {
		return true
	}
	return len(words) <= 2 && isListed(words[0], commonWords) && isListed(words[len(words)-1], commonWords)
}

// isReference knows ${NAME}, $NAME, $(command) and {{name}}.
func isReference(value string) bool {
	name, dollar := strings.CutPrefix(value, "$")
	isVariable := dollar && name != "" && !isDigit(name[0]) && strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == ""
	return isVariable || encloses(value, "${", "}") || encloses(value, "$(", ")") || encloses(value, "{{", "}}")
}

// isTemplate knows what asks to be filled in, such as <token>, your-api-key and sk-xxxx.
func isTemplate(lower string, words []string) bool {
	first, last := words[0], words[len(words)-1]
	return encloses(lower, "<", ">") || first == "your" || last == "here" || len(last) >= 3 && strings.Trim(last, "x") == "" || strings.HasSuffix(lower, "...")
}

func encloses(s, start, end string) bool {
	return strings.HasPrefix(s, start) && strings.HasSuffix(s, end)
}
