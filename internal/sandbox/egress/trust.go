package egress

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/platform/textfile"
	"github.com/belay/belay/internal/sandbox"
)

// maxRoots bounds one file of authorities. A system's has about 200 KB.
const maxRoots = 4 << 20

// readCertificates gives a file's certificates and nothing else, as it may hold a key too.
func readCertificates(path string) (certificates []byte) {
	if !filepath.IsAbs(path) {
		return nil
	}
	text, _ := textfile.ReadStart(path, maxRoots, 0)
	rest := []byte(text)
	for {
		var block *pem.Block
		block, rest = pem.Decode(rest)
		if block == nil {
			return certificates
		}
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
}

// systemRoots reads the first of the usual bundles, unless the user has named another.
func (o *outlet) systemRoots() []byte {
	for _, path := range []string{
		sandbox.Getenv(o.env, "SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
		"/etc/ssl/ca-bundle.pem", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/cert.pem",
	} {
		if roots := readCertificates(path); roots != nil {
			return roots
		}
	}
	return nil
}

// usersRoots reads the authorities that the user has given to any of their tools.
func (o *outlet) usersRoots() (roots []byte) {
	var paths []string
	for _, name := range sandbox.AuthorityVariables() {
		paths = append(paths, filesNamedBy(sandbox.Getenv(o.env, name))...)
	}
	if o.logins != nil {
		paths = append(paths, o.logins.Authorities()...)
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		roots = append(roots, readCertificates(path)...)
	}
	return roots
}

// filesNamedBy gives the real paths of the files in a list such as PATH, and of those in its folders.
func filesNamedBy(list string) (files []string) {
	for _, path := range filepath.SplitList(list) {
		candidates := []string{path}
		entries, _ := os.ReadDir(path) // Most paths are files, which have no entries.
		for _, entry := range entries {
			candidates = append(candidates, filepath.Join(path, entry.Name()))
		}
		for _, candidate := range candidates {
			if real, err := filepath.EvalSymlinks(candidate); err == nil && filepath.IsAbs(path) {
				files = append(files, real)
			}
		}
	}
	return files
}

// readRoots gives what the proxy itself trusts. A server must prove itself to these before it gets a login.
func (o *outlet) readRoots() *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	pool.AppendCertsFromPEM(o.usersRoots())
	return pool
}

// certificateLife outlasts any session's sandbox, and is short of the longest that macOS accepts.
const certificateLife = 365 * 24 * time.Hour

// authority signs for the hosts whose requests the proxy sees. Its key is never written anywhere.
type authority struct {
	key  *ecdsa.PrivateKey
	root *x509.Certificate

	byHost sync.Map // byHost holds each host's *tls.Certificate.
}

func newAuthority() (*authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "belay session " + rand.Text()[:8]},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(certificateLife),
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		return nil, err
	}
	root, err := x509.ParseCertificate(signed)
	return &authority{key: key, root: root}, err
}

func (a *authority) pem() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.root.Raw})
}

func (a *authority) certificate(host string) (*tls.Certificate, error) {
	if known, ok := a.byHost.Load(host); ok {
		return known.(*tls.Certificate), nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"belay"}},
		NotBefore: a.root.NotBefore, NotAfter: a.root.NotAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, a.root, &key.PublicKey, a.key)
	if err != nil {
		return nil, err
	}
	certificate := &tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}
	a.byHost.Store(host, certificate)
	return certificate, nil
}
