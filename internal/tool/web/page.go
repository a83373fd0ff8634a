package web

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// markdown gives a page as text. What the page marks as its main part comes first, and its menus after that.
func markdown(source string, at *url.URL) (string, error) {
	document, err := parse(source)
	if err != nil {
		return "", err
	}
	p := survey(document)
	r := &renderer{base: at, page: at, out: &writer{}, room: new(maxBody)}
	if reference, err := parseReference(p.base); err == nil && len(p.base) <= maxURL {
		r.base = at.ResolveReference(reference)
	}
	if p.main != nil {
		r.children(p.main)
		p.main.Parent.RemoveChild(p.main)
	}
	main := r.take()
	r.children(document)
	rest := r.take()
	if *r.room < 0 {
		return "", errTooLarge
	}
	return p.assemble(main, rest, r.resolve(p.refresh)), nil
}

// page is what a document says about itself.
type page struct {
	title, base string
	refresh     string // the URL that a browser would go on to
	main        *html.Node
	hasScripts  bool
}

func survey(document *html.Node) (p page) {
	for n := range document.Descendants() {
		if n.Type != html.ElementNode || n.Namespace != "" {
			continue
		}
		switch {
		case n.DataAtom == atom.Title:
			p.title = cmp.Or(p.title, oneLine(textOf(n)))
		case n.DataAtom == atom.Base:
			p.base = cmp.Or(p.base, attribute(n, "href"))
		case n.DataAtom == atom.Script:
			p.hasScripts = true
		case n.DataAtom == atom.Meta && strings.EqualFold(attribute(n, "http-equiv"), "refresh"):
			_, target, _ := strings.Cut(attribute(n, "content"), "=")
			p.refresh = strings.Trim(target, ` "'`)
		case p.main == nil && (n.DataAtom == atom.Main || attribute(n, "role") == "main"):
			p.main = n
		}
	}
	return p
}

// scant is the length under which a page's text is likely to be only a frame for its scripts.
const scant = 200

func (p page) assemble(main, rest, refresh string) string {
	text := cmp.Or(main, rest)
	if main != "" && rest != "" {
		text += "\n\n[The rest of the page:]\n\n" + rest
	}
	var notes []string
	if p.title != "" && !strings.HasPrefix(text+"\n", "# "+p.title+"\n") {
		notes = append(notes, "Title: "+p.title)
	}
	switch {
	case refresh != "":
		notes = append(notes, fmt.Sprintf("[A browser would go on to %s]", refresh))
	case p.hasScripts && len(text) < scant:
		notes = append(notes, "[The page has little text. Its scripts, which were not run, may load more.]")
	case text == "":
		notes = append(notes, "[The page has no text.]")
	}
	return strings.TrimSpace(strings.Join(append(notes, text), "\n\n"))
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
