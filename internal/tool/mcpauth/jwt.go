package mcpauth

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"strings"
	"time"
)

// fields are a JWT's header, or its claims.
type fields map[string]any

// coordinateSize is the bytes in each number of a P-256 point or signature.
const coordinateSize = 32

var errKeyKind = errors.New("it must be an RSA or P-256 key in PEM, with no passphrase")

func encodePart(data []byte) string { return base64.RawURLEncoding.EncodeToString(data) }

// clientAssertion proves who a client is, as RFC 7523 has it.
func clientAssertion(pemKey string, l login) (string, error) {
	key, err := parseKey(pemKey)
	if err != nil {
		return "", err
	}
	return signJWT(key, fields{"typ": "JWT"}, fields{"iss": l.ClientID, "sub": l.ClientID, "aud": l.Issuer, "exp": time.Now().Add(5 * time.Minute).Unix()})
}

// parseKey also takes the "\n" that a key has for its line ends in many a variable.
func parseKey(text string) (any, error) {
	rest := []byte(strings.ReplaceAll(text, `\n`, "\n"))
	for {
		var block *pem.Block
		block, rest = pem.Decode(rest)
		if block == nil {
			return nil, errKeyKind
		}
		switch block.Type {
		case "PRIVATE KEY":
			return x509.ParsePKCS8PrivateKey(block.Bytes)
		case "EC PRIVATE KEY":
			return x509.ParseECPrivateKey(block.Bytes)
		case "RSA PRIVATE KEY":
			return x509.ParsePKCS1PrivateKey(block.Bytes)
		}
	}
}

// signJWT adds the algorithm, the time and an ID.
func signJWT(key any, header, claims fields) (string, error) {
	algorithm, sign := signer(key)
	if sign == nil {
		return "", errKeyKind
	}
	header["alg"], claims["iat"], claims["jti"] = algorithm, time.Now().Unix(), rand.Text()
	var parts []string
	for _, part := range []fields{header, claims} {
		data, err := json.Marshal(part)
		if err != nil {
			return "", err
		}
		parts = append(parts, encodePart(data))
	}
	signed := strings.Join(parts, ".")
	digest := sha256.Sum256([]byte(signed))
	signature, err := sign(digest[:])
	return signed + "." + encodePart(signature), err
}

// signer gives nil for a kind of key that it does not know.
func signer(key any) (algorithm string, sign func(digest []byte) ([]byte, error)) {
	if key, ok := key.(*rsa.PrivateKey); ok {
		return "RS256", func(digest []byte) ([]byte, error) { return rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest) }
	}
	if key, ok := key.(*ecdsa.PrivateKey); ok && key.Curve == elliptic.P256() {
		return "ES256", func(digest []byte) ([]byte, error) {
			r, s, err := ecdsa.Sign(rand.Reader, key, digest)
			if err != nil {
				return nil, err
			}
			return append(r.FillBytes(make([]byte, coordinateSize)), s.FillBytes(make([]byte, coordinateSize))...), nil
		}
	}
	return "", nil
}
