package web

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"compress/zlib"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/belay/belay/internal/prompt/picture"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/screen"
	"github.com/belay/belay/model"
)

const (
	// maxBody bounds a body, both as it is sent and once it is unpacked.
	maxBody = 10 << 20

	// sniffed is how much of a body is read to tell what it is.
	sniffed = 8 << 10

	// maxExcerpt is how much is shown of what a server says about an error.
	maxExcerpt = 2000

	downloadHint = "download it with curl in bash"
)

var errTooLarge = fmt.Errorf("it is over the limit of %d MiB; %s", maxBody>>20, downloadHint)

// present turns the last answer into the call's result.
func present(target *url.URL, answer *http.Response) (tool.Result, error) {
	result, err := readBody(target, answer)
	if answer.StatusCode/100 != 2 {
		return tool.Result{}, statusError(target, answer, result.Text)
	}
	if err != nil {
		return tool.Result{}, fmt.Errorf("%s could not be read: %w", target, err)
	}
	if result.Text == "" {
		result.Text = fmt.Sprintf("[%s answered %s, with no content]", target, status(answer))
	}
	return result, nil
}

// status words an answer's code, and leaves out the server's own words for it.
func status(answer *http.Response) string {
	return strings.TrimSpace(fmt.Sprint(answer.StatusCode, " ", http.StatusText(answer.StatusCode)))
}

func statusError(target *url.URL, answer *http.Response, body string) error {
	text := fmt.Sprintf("%s answered HTTP %s.", target, status(answer))
	if after := answer.Header.Get("Retry-After"); after != "" {
		text += fmt.Sprintf(" Retry-After: %.40s.", after)
	}
	switch {
	case answer.Header.Get("Cf-Mitigated") == "challenge":
		text += " The site lets only browsers in."
	case answer.StatusCode == http.StatusUnauthorized, answer.StatusCode == http.StatusForbidden:
		text += " web_fetch sends no login; a command may have the user's."
	}
	if len(body) > maxExcerpt {
		body = strings.ToValidUTF8(body[:maxExcerpt], "") + "…"
	}
	return errors.New(strings.TrimSpace(text + "\n" + body))
}

// readBody goes by what a body holds, since servers often declare a wrong type or none.
func readBody(target *url.URL, answer *http.Response) (tool.Result, error) {
	unpacked, err := unpack(answer)
	if err != nil {
		return tool.Result{}, err
	}
	body := bufio.NewReaderSize(unpacked, sniffed)
	head, err := body.Peek(sniffed)
	if err != nil && !errors.Is(err, io.EOF) {
		return tool.Result{}, readError(err)
	}
	kind := parseType(answer.Header.Get("Content-Type"), head)
	isImage := picture.Is(head)
	if !isImage && kind.isBinary(head) {
		return tool.Result{Text: describeBinary(target, answer, kind)}, nil
	}
	if answer.ContentLength > maxBody {
		return tool.Result{}, errTooLarge
	}
	data, err := io.ReadAll(body)
	if err != nil {
		return tool.Result{}, readError(err)
	}
	if isImage {
		return readImage(target, data)
	}
	text, note := kind.decode(data)
	if kind.isHTML() && !isJSON(text) {
		text, err = markdown(text, target)
	}
	return tool.Result{Text: note + screen.Escape(text)}, err
}

// unpack gives the body without its compression. Reading fails once either form passes the limit.
// Only gzip is asked for, but some servers send what they have.
func unpack(answer *http.Response) (io.Reader, error) {
	sent := bufio.NewReader(bounded(answer.Body))
	if _, err := sent.Peek(1); errors.Is(err, io.EOF) {
		return sent, nil
	}
	var unpacked io.Reader
	var err error
	switch encoding := strings.ToLower(answer.Header.Get("Content-Encoding")); encoding {
	case "gzip", "x-gzip":
		unpacked, err = gzip.NewReader(sent)
	case "deflate":
		unpacked, err = zlib.NewReader(sent)
	case "zstd":
		unpacked, err = zstd.NewReader(sent, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxBody))
	case "br", "compress":
		err = fmt.Errorf("it is compressed with %s, which was not asked for; %s", encoding, downloadHint)
	default: // Some servers put a charset, or "none", in that header.
		unpacked = sent
	}
	return bounded(unpacked), err
}

// bounded gives a reader that fails past [maxBody].
func bounded(r io.Reader) io.Reader { return http.MaxBytesReader(nil, io.NopCloser(r), maxBody) }

// readError words a failure to read a body.
func readError(err error) error {
	if _, isOver := errors.AsType[*http.MaxBytesError](err); isOver {
		return errTooLarge
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the answer broke off before its end")
	}
	return err
}

// isJSON recognizes JSON, since some servers label all that they send as HTML.
func isJSON(text string) bool {
	text = strings.TrimSpace(text)
	return (strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")) && json.Valid([]byte(text))
}

func describeBinary(target *url.URL, answer *http.Response, kind contentType) string {
	size := ""
	if answer.ContentLength >= 0 && answer.Header.Get("Content-Encoding") == "" {
		size = fmt.Sprintf(", %d bytes", answer.ContentLength)
	}
	return fmt.Sprintf("[%s is binary (%.100s%s), and is not shown. To use it, %s.]", target, kind.media, size, downloadHint)
}

func readImage(target *url.URL, data []byte) (tool.Result, error) {
	p, err := picture.Fit(data)
	if err != nil {
		return tool.Result{}, fmt.Errorf("the image cannot be shown: %w", err)
	}
	text := fmt.Sprintf("%s is a %s image of %dx%d pixels.", target, p.Format, p.Full.X, p.Full.Y)
	if p.Shown != p.Full {
		text += fmt.Sprintf(" It is shown at %dx%d.", p.Shown.X, p.Shown.Y)
	}
	return tool.Result{Text: text, Images: []model.Image{p.Image}}, nil
}

// maxDeclaration is how far into a page its charset is looked for. Many pages have it later than the standard's 1,024 bytes.
const maxDeclaration = 64 << 10

// contentType is what a server says that a body is.
type contentType struct {
	media   string
	charset encoding.Encoding // The charset is nil if none is declared, or an unknown one.
}

var (
	charsetInHeader = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)charset\s*=\s*["']?([\w.:-]+)`) })

	// A comment matches too, so that a declaration inside one is passed over.
	charsetInMarkup = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?is)<!--.*?-->|(?:<meta\s[^>]*?charset|^\s*<\?xml\s[^>]*?encoding)\s*=\s*["']?([\w.:-]+)`)
	})
)

// parseType reads a Content-Type header, malformed ones too. Without one, the start of the body tells the media type.
func parseType(header string, head []byte) (t contentType) {
	media, _, _ := strings.Cut(cmp.Or(header, http.DetectContentType(head)), ";")
	t.media = strings.ToLower(strings.TrimSpace(media))
	if found := charsetInHeader().FindStringSubmatch(header); found != nil {
		t.charset, _ = htmlindex.Get(found[1])
	}
	return t
}

func (t contentType) isHTML() bool {
	return t.media == "text/html" || t.media == "application/xhtml+xml"
}

// isBinary judges a body by its start. A PDF may begin with many pages of plain ASCII.
func (t contentType) isBinary(head []byte) bool {
	if bytes.HasPrefix(head, []byte("%PDF-")) {
		return true
	}
	isWide := isUTF16(t.charset) || isUTF16(byMark(head))
	return !isWide && bytes.IndexByte(head, 0) >= 0
}

func isUTF16(e encoding.Encoding) bool {
	name, _ := htmlindex.Name(e)
	return strings.HasPrefix(name, "utf-16")
}

// byMark gives the encoding that a byte order mark shows, or nil.
func byMark(data []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(data, []byte("\xef\xbb\xbf")):
		return unicode.UTF8
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

// inMarkup gives the encoding that an HTML or XML document declares for itself, or nil.
func (t contentType) inMarkup(data []byte) encoding.Encoding {
	if !t.isHTML() && !strings.HasSuffix(t.media, "xml") {
		return nil
	}
	for _, found := range charsetInMarkup().FindAllSubmatch(data[:min(len(data), maxDeclaration)], -1) {
		// A declaration that could be read as ASCII is not in UTF-16, whatever it says.
		if e, err := htmlindex.Get(string(found[1])); err == nil && !isUTF16(e) {
			return e
		}
	}
	return nil
}

// decode gives a body as UTF-8. The note is a line for the model if that may not be what was meant.
func (t contentType) decode(data []byte) (text, note string) {
	declared := cmp.Or(byMark(data), t.charset)
	if declared == nil {
		declared = t.inMarkup(data)
	}
	isUTF8 := utf8.Valid(data)
	switch {
	case isUTF8 && strings.HasSuffix(t.media, "json") && !isUTF16(declared): // JSON has no charset, though some servers give all text one.
		declared = unicode.UTF8
	case declared == nil && (isUTF8 || isMostlyUTF8(data)):
		declared = unicode.UTF8
	case declared == nil:
		declared, note = charmap.Windows1252, "[No known charset is declared, and this is not UTF-8. It was read as windows-1252, so other scripts are garbled.]\n"
	}
	decoded, _ := declared.NewDecoder().Bytes(data) // These decoders replace what they cannot read.
	replacement := []byte(string(utf8.RuneError))
	if note == "" && bytes.Count(decoded, replacement) > bytes.Count(data, replacement) {
		name, _ := htmlindex.Name(declared)
		note = "[Bytes that are not valid " + name + " are shown as \uFFFD.]\n"
	}
	return strings.TrimPrefix(string(decoded), "\uFEFF"), note
}

// isMostlyUTF8 tells UTF-8 with a few stray bytes from text in another encoding.
func isMostlyUTF8(data []byte) bool {
	var wide, stray int
	for _, r := range string(data) {
		if r == utf8.RuneError {
			stray++
		} else if r >= utf8.RuneSelf {
			wide++
		}
	}
	return wide > 2*stray
}
