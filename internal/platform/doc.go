// Package platform has no code. The packages below it are the plumbing that several
// parts of belay share: timeouts, proxies, retries, text files, patches and the version.
// They know nothing of sessions, and may import no other part of belay.
package platform
