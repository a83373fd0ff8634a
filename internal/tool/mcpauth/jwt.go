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
	"encoding/pem"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/tool"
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

// parseKey reads a private key in PEM. It also takes "\n" for a line end, as a key often has in a variable.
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

// signJWT signs a token, after adding the algorithm, the time and an ID.
func signJWT(key any, header, claims fields) (string, error) {
	claims["iat"], claims["jti"] = time.Now().Unix(), rand.Text()
	unsigned := func(algorithm string) (string, []byte) {
		header["alg"] = algorithm
		text := encodePart(tool.EncodeJSON(header)) + "." + encodePart(tool.EncodeJSON(claims))
		digest := sha256.Sum256([]byte(text))
		return text, digest[:]
	}
	if key, ok := key.(*rsa.PrivateKey); ok {
		text, digest := unsigned("RS256")
		signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest)
		return text + "." + encodePart(signature), err
	}
	ecKey, ok := key.(*ecdsa.PrivateKey)
	if !ok || ecKey.Curve != elliptic.P256() {
		return "", errKeyKind
	}
	text, digest := unsigned("ES256")
	r, s, err := ecdsa.Sign(rand.Reader, ecKey, digest)
	if err != nil {
		return "", err
	}
	signature := append(r.FillBytes(make([]byte, coordinateSize)), s.FillBytes(make([]byte, coordinateSize))...)
	return text + "." + encodePart(signature), nil
}

func newProofKey() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	return x509.MarshalECPrivateKey(key)
}

// prover adds to each request a proof that belay holds the key to which a token is bound, as RFC 9449 has it.
type prover struct {
	key    []byte
	nonces *sync.Map
	next   http.RoundTripper
}

// RoundTrip sends a request once more if the server refuses it and gives a new nonce.
func (p prover) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, hasNewNonce, err := p.send(req)
	if err != nil {
		return nil, err
	}
	refusal := http.StatusBadRequest // A token endpoint refuses with this status.
	if _, hasToken := boundToken(req); hasToken {
		refusal = http.StatusUnauthorized
	}
	if !hasNewNonce || resp.StatusCode != refusal {
		return resp, nil
	}
	_ = resp.Body.Close()
	if req, err = Again(req); err != nil {
		return nil, err
	}
	resp, _, err = p.send(req)
	return resp, err
}

func boundToken(req *http.Request) (string, bool) {
	return strings.CutPrefix(req.Header.Get("Authorization"), "DPoP ")
}

func (p prover) send(req *http.Request) (_ *http.Response, hasNewNonce bool, _ error) {
	stored, _ := p.nonces.Load(req.URL.Host)
	nonce, _ := stored.(string)
	proof, err := p.proof(req, nonce)
	if err != nil {
		return nil, false, err
	}
	req = req.Clone(req.Context())
	req.Header.Set("DPoP", proof)
	resp, err := p.next.RoundTrip(req)
	if err != nil {
		return nil, false, err
	}
	given := resp.Header.Get("DPoP-Nonce")
	if given != "" {
		p.nonces.Store(req.URL.Host, given)
	}
	return resp, given != "" && given != nonce, nil
}

func (p prover) proof(req *http.Request, nonce string) (string, error) {
	key, err := x509.ParseECPrivateKey(p.key)
	if err != nil {
		return "", err
	}
	point, err := key.PublicKey.Bytes() // The point has a byte for its form, and then x and y.
	if err != nil {
		return "", err
	}
	public := fields{"kty": "EC", "crv": "P-256", "x": encodePart(point[1 : 1+coordinateSize]), "y": encodePart(point[1+coordinateSize:])}
	target := url.URL{Scheme: req.URL.Scheme, Host: req.URL.Host, Path: req.URL.Path, RawPath: req.URL.RawPath}
	claims := fields{"htm": req.Method, "htu": target.String()}
	if token, ok := boundToken(req); ok {
		digest := sha256.Sum256([]byte(token))
		claims["ath"] = encodePart(digest[:])
	}
	if nonce != "" {
		claims["nonce"] = nonce
	}
	return signJWT(key, fields{"typ": "dpop+jwt", "jwk": public}, claims)
}
