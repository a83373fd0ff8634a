package files

import "testing"

func TestXMLHasNothingOutsideItsRoot(t *testing.T) {
	const before = "<?xml version=\"1.0\"?>\r\n<!-- a -->\r\n<project><a/></project>\r\n"
	for added, breaks := range map[string]bool{"<dependency/>\r\n": true, "words": true, "<!-- b -->\r\n": false} {
		if note := syntaxNote("pom.xml", before, before+added); (note != "") != breaks {
			t.Errorf("%q gave %q", added, note)
		}
	}
}
