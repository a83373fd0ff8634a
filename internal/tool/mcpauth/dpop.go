package mcpauth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"net/http"
	"net/url"
	"strings"
	"sync"
)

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
	refusal := http.StatusBadRequest // a token endpoint's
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
	point, err := key.PublicKey.Bytes() // a byte for its form, and then x and y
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
