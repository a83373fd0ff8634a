package test

import (
	"encoding/base64"
	"os"
	"testing"
)

const smallPDF = "%PDF-1.4\n1 0 obj <</Type/Pages/Count 2>> endobj\n%%EOF\n"

func TestAPDFTravelsWithItsSession(t *testing.T) {
	w := newWorld(t, calls(read("spec.pdf")), say("Two pages."), say("Still two."), say("Two again."))
	w.write("spec.pdf", smallPDF)
	w.belay(0, run("auto", "--session", "s", "read it")...)
	w.must(os.Remove(w.path("spec.pdf")))
	encoded := base64.StdEncoding.EncodeToString([]byte(smallPDF))

	log := w.belay(0, "log", "--json", "s").stdout
	w.has(log, `"documents":[{"media_type":"application/pdf","hash":"`, `"pages":2`)
	w.lacks(log, encoded, `"images"`)

	w.belay(0, "fork", "s", "--session", "f")
	w.belay(0, run("auto", "--session", "f", "and?")...)
	w.has(string(w.lastRequest().Body), encoded)

	w.belay(0, "export", "s", "-o", w.root+"/s.belay")
	w.env["BELAY_HOME"] = w.root + "/another"
	w.belay(0, "import", w.root+"/s.belay")
	w.belay(0, run("auto", "--session", "s", "and?")...)
	w.has(string(w.lastRequest().Body), encoded)
}

func TestAHookThatReplacesAResultWithholdsItsPDF(t *testing.T) {
	w := newWorld(t, calls(read("spec.pdf")), say("done"))
	w.write("spec.pdf", smallPDF)
	w.configure(hook("after_call", `echo '{"output": "hidden"}'`))
	w.belay(0, run("auto", "go")...)
	w.has(w.seen(), "hidden")
	w.lacks(w.seen(), "[pdf]")
}
