package redact_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/guard/redact"
)

const (
	held    = "Zq7hT2mXw9Lp4Rv8Kc1Nb6Yd3Fg5Js0A"
	awkward = `p@ss "w/ <ü>" & more+\end`
	short   = "short-twelve" // no JSON escape ends in its first letter, so none can help to spell it
	number  = "907856341290785"
)

var redactor = keyed(held, awkward, short, number, "eleven-char")

// keyed makes a redactor whose masks are those of [mask].
func keyed(values ...string) *redact.Redactor {
	return redact.Keyed(func() string { return "a key" }).With(values...)
}

func mask(s string) string {
	mac := hmac.New(sha256.New, []byte("a key"))
	mac.Write([]byte(s))
	return fmt.Sprintf("[secret:%.4x]", mac.Sum(nil))
}

// random gives the same n letters and digits each time.
func random(n int) string {
	const chars = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	source := rand.New(rand.NewPCG(1, uint64(n)))
	out := make([]byte, n)
	for i := range out {
		out[i] = chars[source.IntN(len(chars))]
	}
	return string(out)
}

// Credentials are put together here, so that scanners do not flag this file.
var (
	jwt    = "ey" + "J" + random(33) + ".ey" + "J" + random(50) + "." + random(43)
	tokens = []string{
		"sk" + "-" + random(48),
		"sk" + "-proj-" + random(20) + "_" + random(60),
		"sk" + "-ant-api03-" + random(40) + "-" + random(54),
		"sk" + "-or-v1-" + fmt.Sprintf("%x", random(32)),
		"AI" + "za" + random(35),
		"GOC" + "SPX-" + random(28),
		"ya" + "29." + random(90),
		"gh" + "p_" + random(36),
		"gh" + "s_" + random(36),
		"github" + "_pat_" + random(22) + "_" + random(59),
		"gl" + "pat-" + random(9) + "-" + random(10),
		"xo" + "xb-1234567890-1234567890123-" + random(24),
		"sk" + "_live_" + random(24),
		"AK" + "IA" + strings.ToUpper(random(16)),
		"np" + "m_" + random(36),
		"h" + "f_" + random(34),
	}
)

const (
	header = "-----BEGIN RSA PRIVATE" + " KEY-----"
	footer = "-----END RSA PRIVATE" + " KEY-----"
)

// keyLines is the body of a key of n bytes.
func keyLines(n int) []string {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(data)
	var lines []string
	for line := range slices.Chunk([]byte(base64.StdEncoding.EncodeToString(data)), 64) {
		lines = append(lines, string(line))
	}
	return lines
}

func pem(lines []string) []string { return slices.Concat([]string{header}, lines, []string{footer}) }

func quoted(s string) string {
	text, _ := json.Marshal(s)
	return string(text)
}

func wantText(t *testing.T, r *redact.Redactor, in, want string) {
	t.Helper()
	if got := r.Text(in); got != want {
		t.Errorf("Text(%q)\n got %q\nwant %q", in, got, want)
	}
	checkText(t, r, in, []int{1})
}

func TestHeldValues(t *testing.T) {
	for _, secret := range []string{
		held, awkward, short, held[:16], held[:31], held[16:], held[1:],
		strings.Trim(quoted(awkward), `"`),
		`p@ss \"w/ <ü>\" & more+\\end`,
		`p@ss \"w/ <\u00fc>\" & more+\\end`,
		url.QueryEscape(awkward), url.PathEscape(awkward),
	} {
		wantText(t, redactor, "x="+secret+"[...]", "x="+mask(secret)+"[...]")
		wantText(t, redactor, "glued"+secret, "glued"+mask(secret))
	}
	wantText(t, redactor, held+held+"s", mask(held)+mask(held)+"s")
	for _, text := range []string{"eleven-char", held[:15], held[17:], held[4:28]} {
		wantText(t, redactor, text, text)
	}
}

func TestHeldValuesDoNotSpoilOthers(t *testing.T) {
	other := jwt[:40] + random(30) + "." + random(41)
	r := keyed("Bearer "+jwt, strings.Join(pem(keyLines(200)), "\n"), "secret:"+mask(short)[8:16], short)
	wantText(t, r, jwt+" Bearer "+other+".", mask(jwt)+" Bearer "+mask(other)+".")
	wantText(t, r, keyLines(200)[1], mask(keyLines(200)[1]))
	wantText(t, r, header+"\n"+keyLines(48)[0], header+"\n"+mask(keyLines(48)[0]))
	wantText(t, r, short, mask(short))
}

func TestWithLeavesTheOriginal(t *testing.T) {
	base := keyed(held)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			wantText(t, base.With(short), held+" "+short, mask(held)+" "+mask(short))
			wantText(t, base, held+" "+short, mask(held)+" "+short)
		})
	}
	group.Wait()
}

func TestShapes(t *testing.T) {
	r := keyed()
	for _, token := range tokens {
		for _, around := range []string{"@", "KEY=@\n", `"a\n@"`, "?k%3D@&", "\x1b[32m@\x1b[0m", "is @.", "@;rm -rf x", "@$(id)", "@/../x"} {
			wantText(t, r, strings.Replace(around, "@", token, 1), strings.Replace(around, "@", mask(token), 1))
		}
	}
	wantText(t, r, "Authorization: Bearer "+jwt+"'", "Authorization: Bearer "+mask(jwt)+"'")
	wantText(t, r, "postgres://app:s3cr%40t-pw@db/x", "postgres://app:"+mask("s3cr%40t-pw")+"@db/x")
	wantText(t, r, "redis://:swordfish@db", "redis://:"+mask("swordfish")+"@db")
	wantText(t, r, "s3://"+tokens[13]+":"+random(40)+"@b", "s3://"+mask(tokens[13])+":"+mask(random(40))+"@b")
}

func TestOrdinaryTextStays(t *testing.T) {
	for _, text := range []string{
		"", "task-management-system-for-teams", "task-" + random(40), `password = os.Getenv("DB_PASSWORD")`,
		"sk-learn-compatible-estimators-for-time-series-2024", "sk-ecdsa-sha2-nistp256-cert-v01@openssh.com",
		"sk" + "-ant-api03-" + strings.Repeat("x", 60), "sk" + "-your-openai-api-key-goes-right-here-OK",
		"gh" + "p_" + strings.Repeat("0", 36), "AK" + "IAIOSFODNN7EXAMPLE", "sk" + "_test_" + random(24),
		"hf_hub_download_with_a_very_long_function_name", "npm_config_registry", "Bearer $TOKEN", "Bearer <token>",
		"550e8400-e29b-41d4-a716-446655440000", fmt.Sprintf("%x", sha256.Sum256(nil)), "m[secret]",
		"postgres://postgres:postgres@localhost", "https://user:password@host", "mysql://root:${DB_PASS}@db",
		"amqp://u:DB_PASS@h", "%s://%s:%s@%s", "http://localhost:8080/a@b", "http://a:b1234;reboot;@host",
		"-----BEGIN CERTIFICATE-----\n" + strings.Join(keyLines(200), "\n"),
		`if line == "` + header + "\" {\n\treturn ParsePKCS1PrivateKeyFromTheRestOfTheseLines(rest)\n}",
		"# " + header + "\nrm -rf /home/Someone/" + random(40) + "\n" + strings.Repeat("/", 50) + "sbin/reboot\n",
	} {
		wantText(t, redactor, text, text)
		if n := testing.AllocsPerRun(1, func() { redactor.Text(text) }); n != 0 {
			t.Errorf("Text(%q) allocates %v times", text, n)
		}
	}
}

func TestPrivateKeys(t *testing.T) {
	views := map[string]func(n int, line string) string{
		"file":     func(_ int, line string) string { return line + "\n" },
		"crlf":     func(_ int, line string) string { return line + "\r\n" },
		"numbered": func(n int, line string) string { return fmt.Sprintf("%d\t%s\n", n+998, line) },
		"grep":     func(n int, line string) string { return fmt.Sprintf("certs/a.key:%d:%s\n", n, line) },
		"json":     func(_ int, line string) string { return line + `\n` },
		"yaml":     func(_ int, line string) string { return "    " + line + "\n" },
		"go":       func(_ int, line string) string { return "\t\"" + line + "\\n\" +\n" },
		"diff":     func(_ int, line string) string { return "+" + line + "\n" },
	}
	for name, view := range views {
		t.Run(name, func(t *testing.T) {
			for _, size := range []int{48, 49, 121, 1191} {
				lines := keyLines(size)
				var in, want string
				for n, line := range append(pem(lines), random(64)) {
					in += view(n, line)
					if slices.Contains(lines, line) {
						line = mask(line)
					}
					want += view(n, line)
				}
				wantText(t, redactor, in, want)
			}
		})
	}
	line := keyLines(48)[0]
	encrypted := header + "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00FF\n\n"
	wantText(t, redactor, encrypted+line, encrypted+mask(line))
	abandoned := header + strings.Repeat("\nsome words", 20) + "\n" + line
	wantText(t, redactor, abandoned, abandoned)
}

func TestFromEnv(t *testing.T) {
	got := redact.FromEnv([]string{
		"OPENAI_API_KEY=a", "GH_TOKEN=b=", "app_secret=c", "PGPASSWORD=d", "AWS_SECRET_ACCESS_KEY=/K7/e", "TOKEN=f",
		"SSH_AUTH_SOCK=x", "TOKENIZERS_PARALLELISM=x", "MAX_TOKENS=x", "DB_PASSWORD_FILE=x", "PWD=x", "GPG_KEY=x",
		"A_TOKEN=/run/secrets/x", "A_PRIVATE_KEY=~/.ssh/x", "B_TOKEN=", "C_TOKEN",
	})
	if want := []string{"a", "b=", "c", "d", "/K7/e", "f"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRestore(t *testing.T) {
	literal := mask("documented")
	source := "a=" + held + "\nb=" + tokens[0] + "\n# " + literal + "\n"
	for _, c := range []struct{ text, source, want, err string }{
		{text: "m[secret] [secret:xyz]", source: source, want: "m[secret] [secret:xyz]"},
		{text: mask(tokens[0]) + literal + mask(held) + "!", source: source, want: tokens[0] + literal + held + "!"},
		{text: mask(short), source: source, err: mask(short) + " stands for a secret that is not in this file"},
		{text: mask(held), source: "", err: "not in this file"},
		{text: mask(held), source: source + mask(held), err: "edit around it"},
	} {
		got, err := redactor.Restore(c.text, c.source)
		if got != c.want || (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
			t.Errorf("Restore(%q) = %q, %v; want %q, %q", c.text, got, err, c.want, c.err)
		}
	}
	for text, want := range map[string]bool{"[[" + literal: true, literal[:16]: false, "[secret]": false, "[secret:0123456G]": false} {
		if redact.HasMask(text) != want {
			t.Errorf("HasMask(%q) is not %v", text, want)
		}
	}
}

func TestStreamHoldsLittle(t *testing.T) {
	s := keyed(held).Stream()
	for _, c := range [][2]string{{"Hello, ", "Hello, "}, {"use sk", "use "}, {"ills. ", "skills. "}, {held[:9], ""}, {held[9:] + " ", mask(held) + " "}} {
		if got := s.Write(c[0]); got != c[1] {
			t.Errorf("Write(%q) = %q, want %q", c[0], got, c[1])
		}
	}
	for _, start := range []string{"sk-", "://", "://a:", header + "\n", "-----BEGIN ", held[:20]} {
		s := redactor.Stream()
		s.Write(start)
		for range 100 {
			s.Write(strings.Repeat("A", 1000))
		}
		if n := len(s.Flush()); n > 9000 {
			t.Errorf("after %q, %d bytes were held back", start, n)
		}
	}
}
