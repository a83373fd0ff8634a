package files

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/prompt/picture"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
)

func readImage(name string, r io.Reader, size int64) (tool.Result, error) {
	if size > picture.MaxFile {
		return tool.Result{}, fmt.Errorf("%s is an image of %d bytes, over the limit of %d MB; make a smaller copy with bash", name, size, picture.MaxFile>>20)
	}
	data, err := io.ReadAll(io.LimitReader(r, picture.MaxFile))
	if err != nil {
		return tool.Result{}, failure("read", name, err)
	}
	p, err := picture.Fit(data)
	if err != nil {
		return tool.Result{}, fmt.Errorf("cannot show the image %s: %w", name, err)
	}
	text := fmt.Sprintf("%s is a %s image of %dx%d pixels.", name, p.Format, p.Full.X, p.Full.Y)
	if p.Format == "GIF" {
		text += " If it is animated, this is its first frame."
	}
	if p.Shown != p.Full {
		text += fmt.Sprintf(" It is shown at %dx%d.", p.Shown.X, p.Shown.Y)
	}
	return tool.Result{Text: text, Images: []model.Image{p.Image}}, nil
}

const (
	// These are within the limits of every provider that takes PDFs.
	maxPDF      = 10 << 20
	maxPDFPages = 100

	// maxInflated bounds what is unpacked of a PDF to count its pages.
	maxInflated = 16 << 20

	pdfAdvice = "get its text with bash, as in `pdftotext -layout -f 1 -l 20 FILE -`"
)

// isPDF allows other bytes before the header, as readers do, if the file is named as a PDF.
func isPDF(name string, head []byte) bool {
	at := bytes.Index(head[:min(len(head), 1024)], []byte("%PDF-"))
	return at == 0 || at > 0 && strings.EqualFold(path.Ext(name), ".pdf")
}

// readPDF leaves it to the provider to judge a file that is encrypted or
// damaged, since providers differ in which of those they can read.
func readPDF(name string, r io.Reader, size int64) (tool.Result, error) {
	if size > maxPDF {
		return tool.Result{}, fmt.Errorf("%s is a PDF of %s, over the limit of %d MB; %s", name, count(size, "byte"), maxPDF>>20, pdfAdvice)
	}
	data, err := io.ReadAll(io.LimitReader(r, maxPDF))
	if err != nil {
		return tool.Result{}, failure("read", name, err)
	}
	pages := pdfPages(data)
	if pages > maxPDFPages {
		return tool.Result{}, fmt.Errorf("%s is a PDF of %d pages, over the limit of %d; %s, or split it with qpdf", name, pages, maxPDFPages, pdfAdvice)
	}
	length := count(size, "byte")
	if pages > 0 {
		length = count(pages, "page")
	}
	// The advice is for the models and gateways that drop a document without a word.
	text := fmt.Sprintf("%s is a PDF of %s, attached whole. If you cannot see it, %s.", name, length, pdfAdvice)
	document := model.Document{Image: model.Image{MediaType: "application/pdf", Data: data}, Pages: pages}
	return tool.Result{Text: text, Documents: []model.Document{document}}, nil
}

// pdfPages gives the largest count in a PDF's tree of pages, which is that of
// its root, or 0 if none is found. The tree may lie in compressed object streams.
func pdfPages(data []byte) int {
	// The patterns are compiled here to keep them out of start-up.
	node := regexp.MustCompile(`/Type\s*/Pages\b[^>]*?/Count\s+(\d+)(\s+\d+\s+R)?|/Count\s+(\d+)(\s+\d+\s+R)?[^>]*?/Type\s*/Pages\b`)
	pages := 0
	for _, objects := range append(objectStreams(data), data) {
		for _, match := range node.FindAllSubmatch(dictionariesWith("/Pages", objects), -1) {
			n, _ := strconv.Atoi(string(match[1]) + string(match[3]))
			if isReference := len(match[2])+len(match[4]) > 0; !isReference {
				pages = max(pages, n)
			}
		}
	}
	return pages
}

// dictionariesWith cuts out the innermost dictionaries that hold a name, which
// spares a pattern the megabytes of fonts and pictures between them.
func dictionariesWith(name string, data []byte) (found []byte) {
	for {
		at := bytes.Index(data, []byte(name))
		if at < 0 {
			return found
		}
		length := bytes.Index(data[at:], []byte(">>"))
		if length < 0 {
			return found
		}
		start := max(bytes.LastIndex(data[:at], []byte("<<")), 0)
		end := at + length + len(">>")
		found = append(found, data[start:end]...)
		data = data[end:]
	}
}

// objectStreams unpacks the streams that hold a PDF's other objects, as far as it can.
func objectStreams(data []byte) (streams [][]byte) {
	for room := int64(maxInflated); room > 0; {
		var found bool
		if _, data, found = bytes.Cut(data, []byte("/ObjStm")); !found {
			break
		}
		if _, data, found = bytes.Cut(data, []byte("stream")); !found {
			break
		}
		room -= 4 << 10 // This charge bounds the number of streams too.
		packed, _, _ := bytes.Cut(data, []byte("endstream"))
		data = data[len(packed):]
		r, err := zlib.NewReader(bytes.NewReader(bytes.TrimLeft(packed, "\r\n")))
		if err != nil {
			continue
		}
		objects, _ := io.ReadAll(io.LimitReader(r, room))
		room -= int64(len(objects))
		streams = append(streams, objects)
	}
	return streams
}
