package egress

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"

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
