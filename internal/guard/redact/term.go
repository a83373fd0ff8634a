package redact

import (
	"net/netip"
	"slices"
	"strings"
	"unicode"
)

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

// isTerm knows a technical term, with or without a short number.
func isTerm(s string) bool {
	const longestNumber = 3
	lower := strings.ToLower(s)
	stem := strings.TrimRight(lower, "0123456789")
	number := lower[len(stem):]
	return isListed(strings.TrimRight(stem, "-_"), codeTerms) && len(number) <= longestNumber && number != "123"
}

// isNumbered knows a part of a name that is a number or a version, such as 256, v2, 4o or ed25519.
func isNumbered(word string) bool {
	const longest = 5
	letters := strings.Trim(word, "0123456789")
	isShort := len(word) <= longest && len(letters) <= 1 && consistsOf(letters, isLower)
	return letters != word && (isShort || isListed(letters, codeTerms))
}

// isForeignWord knows one word in another script than the Latin, whose spelling [isWord] cannot judge.
func isForeignWord(s string) bool {
	const longest = 14
	letters := []rune(s)
	return len(letters) <= longest && !slices.ContainsFunc(letters, func(r rune) bool { return r <= unicode.MaxLatin1 || !unicode.IsLetter(r) })
}
