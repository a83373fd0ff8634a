package redact

import (
	"slices"
	"strings"
)

// commonWords stand where a secret would in development set-ups and templates, and all over ordinary code.
const commonWords = " " +
	"1234 12345 123456 12345678 123456789 1234567890 abstract access account action address admin administrator anonymous api app application " +
	"assert async auth await backend bar base64 basic baz bearer boolean buffer button cache callback cat change changeit changeme changethis " +
	"class client cluster command company computer config connection console constant container content context continue controller create " +
	"credential credentials custom customer data database db debug default define delete demo dev develop developer development disabled django " +
	"docker document domain double dummy elastic element email empty enabled environment error example except export extends fake false field " +
	"filter finally fixme flask float foo foobar format frontend function general github global google grafana guest handler header hello here " +
	"hidden homestead import include index input insecure install integer interface internal internet jwt kafka key keyboard keycloak lambda " +
	"laravel length library llama lm loader local localhost localstack login machine manager mariadb master me member message method minio " +
	"minioadmin mock module mongo mongodb my mypassword mysecret mysecretpassword mysql needed neo4j network nil no node none not nothing null " +
	"number oauth oauth2 object off ollama on option optional options oracle output package parameter params pass passphrase passwd password " +
	"payload pg placeholder plugin postgres postgresql print private process prod production profile program project promise property protected " +
	"provider public pw pwd python query rabbit rabbitmq rails random reader record redacted redis render replace report request required " +
	"resource response result return root router runner sail sample sandbox schema script secret secrets secure select self server service " +
	"session set settings sha256 signature software something source sqlite staging standard state static status storage stream string struct " +
	"studio success supabase super switch symbol symfony system table target tbd temp template temporary test testing this thread todo token true " +
	"typeof ubuntu undefined unknown unsafe unset unused update user username vagrant value version web website welcome window wordpress worker " +
	"world writer yes "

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
	asksForYours := first == "your" || isListed(first, " replace insert enter paste ") && slices.Contains(words, "your")
	isCrossedOut := len(last) >= 3 && strings.Trim(last, "x") == ""
	isLeftOpen := last == "here" || strings.HasSuffix(lower, "...")
	return encloses(lower, "<", ">") || asksForYours || isCrossedOut || isLeftOpen
}

func encloses(s, start, end string) bool {
	return strings.HasPrefix(s, start) && strings.HasSuffix(s, end)
}
