package redact

import (
	"net/netip"
	"slices"
	"strings"
	"unicode"
)

// followers has, for each letter from a to z, those that often come next in English words.
var followers = [26]string{
	"bcdfgiklmnprstuvwxyz", "abeilorstuy", "acehiklorstuy", "adegilorsuvy", "abcdefghiklmnopqrstuvwxy", "aefilorstuy", "aeghilnorsu",
	"aeiortuy", "abcdefgklmnoprstvxz", "aeou", "aeis", "acdefilmopstuvy", "abeimopsuy", "abcdefgiklmnoprstuvwy", "abcdefgijklmnoprstuvwxy",
	"aehiloprstuy", "u", "abcdefgiklmnoprstuvwy", "acefhiklmnopqstuwy", "acehiloprstuwy", "abcdefgilmnoprst", "aeio", "aehinors", "aceipt",
	"eimnopst", "aeio",
}

// IsPlain reports whether a value reads as a word or an identifier, such as inventory, authToken or bert-base.
// A value with a digit, with letters picked by chance, or with as many words as a passphrase is not plain.
func IsPlain(value string) bool {
	const mostWords = 3
	if !consistsOf(value, func(c byte) bool { return isLetter(c) || strings.IndexByte("_-. ", c) >= 0 }) {
		return false
	}
	words := nameWords(value)
	isScrambled := len(words) > 1 && !strings.ContainsAny(value, "_-. ") && len(value) < 4*len(words)
	return len(words) <= mostWords && !isScrambled && !slices.ContainsFunc(words, func(word string) bool { return !isWord(strings.ToLower(word)) })
}

// isWord reports whether some small letters could be an English word.
func isWord(word string) bool {
	const longest = 14
	if isListed(word, commonWords) {
		return true
	}
	for i := 1; i < len(word); i++ {
		if strings.IndexByte(followers[word[i-1]-'a'], word[i]) < 0 {
			return false
		}
	}
	return len(word) <= longest && strings.ContainsAny(word, "aeiouy")
}

// isSetting reports whether a value is one that no issuer of tokens makes: plain words, a number, a time such as 15m, or a file's name.
func isSetting(value string) bool {
	const longestNumber = 10
	unit := strings.TrimLeft(value, "0123456789.")
	isQuantity := unit != value && len(value) <= longestNumber && (unit == "" || isListed(unit, " ms s m h d w y "))
	return isQuantity || IsPlain(value) || isFileName(value)
}

// isFileName reports whether a value is a relative path such as uploads/a.csv.
func isFileName(value string) bool {
	const longestExtension = 7
	dot := strings.LastIndexByte(value, '.')
	extension := value[dot+1:]
	hasExtension := dot > 0 && extension != "" && len(extension) <= longestExtension && consistsOf(extension, isLower)
	return hasExtension && strings.Contains(value, "/") && !hasAny(value, ":", "@") && !looksRandom(value)
}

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

// isReference reports whether a value is like ${NAME}, $NAME, $(command) or {{name}}.
func isReference(value string) bool {
	name, dollar := strings.CutPrefix(value, "$")
	isVariable := dollar && name != "" && !isDigit(name[0]) && strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == ""
	return isVariable || encloses(value, "${", "}") || encloses(value, "$(", ")") || encloses(value, "{{", "}}")
}

// isTemplate reports whether a value asks to be filled in, as <token>, your-api-key and sk-xxxx do.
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

// codeTerms are all over code, and neither common enough to be no secret at all nor spelt as English words are.
// They are listed without the numbers that follow some, as in utf8, int64 and python3.
const codeTerms = " " +
	"aes amd ansi argon arm ascii auth aws azure base bcrypt bigint cbc cfg cjs com cors cpp csrf csrfmiddlewaretoken css csv ctx db dist dotnet dsa ec ecdsa ed env es " +
	"eslint fastapi float gcm gcp gitlab gpt graphql grpc hmac hs html http https id int ipv jpg js json jsx jwt kubectl log md mjs mssql mysql " +
	"nextjs nestjs nginx nodejs npm numpy nuxt oauth oidc openai org pbkdf pem php pkcs png pnpm postgres postgresql py pytest python pytorch rb rs rsa " +
	"clickhouse influxdb kubernetes mlflow pgadmin pgvector phpmyadmin postgis sonarqube sqlalchemy " +
	"saml scrypt sdk sha sid smtp sql sqlite src ssh ssl svg tcp tls tmp toml ts tsx txt uint url utf uuid vuejs webpack win www xml xsrf yaml yml "

// codeWords join others in identifiers, and are no common passwords by themselves.
const codeWords = " and by current get is list main models my name next of or store to x "

// isCodeName reports whether the secret of a variable is something that code, paths and documents are likely
// to hold for reasons of their own: a technical term, an address, a path, or a name made of ordinary words.
func (v Variable) isCodeName(secret string) bool {
	words := strings.FieldsFunc(strings.ToLower(spaced(secret)), func(r rune) bool { return strings.ContainsRune(" -_./:@", r) })
	if len(words) == 0 {
		return false
	}
	var known, wordlike int
	for _, word := range words {
		if isListed(word, commonWords+codeWords[1:]+codeTerms[1:]) && !consistsOf(word, isDigit) {
			known++
		} else if isNumbered(word) || consistsOf(word, isLower) && isWord(word) {
			wordlike++
		}
	}
	isAllWords := known+wordlike == len(words)
	mayBeNoSecret := secret == v.Value && !v.isSurelySecret()
	last := words[len(words)-1]
	endsInNumber := consistsOf(last, isDigit)
	isWordAndPIN := len(words) == 2 && len(last) >= 4
	_, notAddress := netip.ParseAddr(secret)
	switch {
	case strings.EqualFold(secret, v.Name), notAddress == nil, isTerm(secret), isForeignWord(secret):
		return true
	case strings.HasPrefix(secret, "localhost:"), strings.HasPrefix(secret, "process.env."), strings.HasPrefix(secret, "0x0000000000"):
		return true
	case endsInNumber && (!mayBeNoSecret || isWordAndPIN): // People make passwords by adding a number to a word.
		return false
	case strings.Contains(secret, "/"), strings.Contains(secret, ".") && 2*known >= len(words):
		isMostlyKnown := known > 2 && 2*known >= len(words) && !looksRandom(secret)
		isPathOfWords := isAllWords && (known > 0 || mayBeNoSecret)
		return isPathOfWords || isMostlyKnown
	case mayBeNoSecret:
		isVersioned := len(words) > 1 && slices.ContainsFunc(words, isNumbered)
		return isAllWords && (known > 0 || isVersioned)
	}
	// A development password is often the project's name with a word such as db or dev.
	stem, endsInDB := strings.CutSuffix(secret, "db")
	isDatabase := endsInDB && len(stem) >= minLiteral && IsPlain(stem)
	isStage := len(words) == 2 && isListed(words[1], " db dev test local ") && IsPlain(strings.TrimPrefix(words[0], "my"))
	isShortName := known == len(words) && known <= 3
	return isDatabase || isStage || isShortName
}

// isTerm reports whether s is a technical term, with or without a short number.
func isTerm(s string) bool {
	const longestNumber = 3
	lower := strings.ToLower(s)
	stem := strings.TrimRight(lower, "0123456789")
	number := lower[len(stem):]
	return isListed(strings.TrimRight(stem, "-_"), codeTerms) && len(number) <= longestNumber && number != "123"
}

// isNumbered reports whether a part of a name is a number or a version, such as 256, v2, 4o or ed25519.
func isNumbered(word string) bool {
	const longest = 5
	letters := strings.Trim(word, "0123456789")
	isShort := len(word) <= longest && len(letters) <= 1 && consistsOf(letters, isLower)
	return letters != word && (isShort || isListed(letters, codeTerms))
}

// isForeignWord reports whether s is one word in a script other than Latin, whose spelling [isWord] cannot judge.
func isForeignWord(s string) bool {
	const longest = 14
	letters := []rune(s)
	return len(letters) <= longest && !slices.ContainsFunc(letters, func(r rune) bool { return r <= unicode.MaxLatin1 || !unicode.IsLetter(r) })
}
