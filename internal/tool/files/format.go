package files

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/charset"
)

const unmarkedWide = `looks like UTF-16 with no byte order mark; state that in .editorconfig (such as "charset = utf-16le") or .gitattributes, or convert it with iconv`

// format is a kind of file that plain text cannot stand in for.
type format struct {
	what  string
	magic string // How such a file starts, if it can be written as text.
}

// formatOf gives the format that a file's name promises, or the zero value.
func formatOf(path string) format {
	name := strings.TrimPrefix(filepath.Base(path), ".") // A file of settings such as .pages has no extension.
	switch strings.ToLower(strings.TrimPrefix(filepath.Ext(name), ".")) {
	case "pdf":
		return format{"a PDF", "%PDF-"}
	case "rtf":
		return format{"an RTF document", `{\rtf`}
	case "doc", "docx", "docm", "dotx", "odt", "pages", "epub":
		return format{what: "a word processor's document"}
	case "xls", "xlsx", "xlsm", "xlsb", "ods", "numbers":
		return format{what: "a spreadsheet"}
	case "ppt", "pptx", "odp", "vsdx":
		return format{what: "a presentation"}
	case "png", "jpg", "jpeg", "gif", "webp", "bmp", "ico", "icns", "tif", "tiff", "heic", "avif", "psd":
		return format{what: "an image"}
	case "sqlite", "sqlite3", "db", "duckdb", "mdb", "accdb":
		return format{what: "a database"}
	case "parquet", "feather", "avro", "npy", "npz", "h5", "onnx", "safetensors", "gguf":
		return format{what: "binary data"}
	case "zip", "jar", "war", "whl", "apk", "tar", "gz", "tgz", "bz2", "xz", "zst", "7z", "rar":
		return format{what: "an archive"}
	case "mp3", "mp4", "m4a", "wav", "ogg", "flac", "mov", "webm", "mkv", "avi":
		return format{what: "a recording"}
	case "ttf", "otf", "woff", "woff2":
		return format{what: "a font"}
	case "exe", "dll", "dylib", "class", "pyc", "wasm":
		return format{what: "a compiled program"}
	}
	return format{}
}

// refuseOtherFormat refuses to change a file that is not plain text, even if all its bytes are.
func refuseOtherFormat(name string, old tool.File, doc document) error {
	const useBash = "change it with a program for that format, or remove it, with bash"
	switch {
	case bytes.HasPrefix(old.Data, []byte("%PDF-")):
		return fmt.Errorf("%s is a PDF, and a change to its text would break it; %s", name, useBash)
	case bytes.HasPrefix(old.Data, []byte("version https://git-lfs.github.com/spec/")):
		return fmt.Errorf("%s is only Git LFS's pointer to its content; fetch that with git lfs pull first", name)
	case doc.file.Kind != charset.Binary:
		return nil
	case charset.LooksWide(old.Data):
		return fmt.Errorf("%s %s", name, unmarkedWide)
	}
	what := "a binary file"
	if known := formatOf(old.Path).what; known != "" {
		what += " (" + known + ")"
	}
	return fmt.Errorf("%s is %s, and only text can be changed; %s", name, what, useBash)
}

// refuseFalseName refuses plain text under a name that promises another format. A file
// that holds plain text already, as an old README.doc does, has made no such promise.
func refuseFalseName(name string, old tool.File, text string) error {
	f := formatOf(old.Path)
	hasMagic := func(content string) bool { return f.magic != "" && strings.HasPrefix(content, f.magic) }
	wasPlain := len(old.Data) > 0 && !hasMagic(string(old.Data[:min(len(old.Data), len(f.magic))]))
	isPlaceholder := text == "" && len(old.Data) == 0
	if f.what == "" || wasPlain || isPlaceholder || hasMagic(text) {
		return nil
	}
	return fmt.Errorf("the name %s promises %s, which no program could open as plain text, so nothing was written; "+
		"make it with a program for that format in bash, or use a name such as .md or .csv", name, f.what)
}
