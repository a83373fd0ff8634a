package redact

import (
	"slices"
	"strings"
)

// followers has, for each letter from a to z, those that often come next in English words.
var followers = [26]string{
	"bcdfgiklmnprstuvwxyz", "abeilorstuy", "acehiklorstuy", "adegilorsuvy", "abcdefghiklmnopqrstuvwxy", "aefilorstuy", "aeghilnorsu",
	"aeiortuy", "abcdefgklmnoprstvxz", "aeou", "aeis", "acdefilmopstuvy", "abeimopsuy", "abcdefgiklmnoprstuvwy", "abcdefgijklmnoprstuvwxy",
	"aehiloprstuy", "u", "abcdefgiklmnoprstuvwy", "acefhiklmnopqstuwy", "acehiloprstuwy", "abcdefgilmnoprst", "aeio", "aehinors", "aceipt",
	"eimnopst", "aeio",
}

// IsPlain reports whether a value reads as a word or an identifier, such as inventory, authToken or bert-base.
// One with a digit, with letters picked by chance, or with as many words as a passphrase is not plain.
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

// isSetting knows the values that no issuer of tokens makes: plain words, a number or a time such as 15m, and a file's name.
func isSetting(value string) bool {
	const longestNumber = 10
	unit := strings.TrimLeft(value, "0123456789.")
	isQuantity := unit != value && len(value) <= longestNumber && (unit == "" || isListed(unit, " ms s m h d w y "))
	return isQuantity || IsPlain(value) || isFileName(value)
}

// isFileName knows a relative path such as uploads/a.csv.
func isFileName(value string) bool {
	const longestExtension = 7
	dot := strings.LastIndexByte(value, '.')
	extension := value[dot+1:]
	hasExtension := dot > 0 && extension != "" && len(extension) <= longestExtension && consistsOf(extension, isLower)
	return hasExtension && strings.Contains(value, "/") && !hasAny(value, ":", "@") && !looksRandom(value)
}
