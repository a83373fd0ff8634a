package web

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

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
	refresh     string // A browser would go on to this URL.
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

// renderer writes elements as Markdown.
type renderer struct {
	page *url.URL
	base *url.URL // Relative links start from this URL.
	out  *writer

	// room is how much more text may be made. Links and margins can make it far longer than its page.
	room *int

	flat bool // Blocks stay on the line, as they must in a link, a heading or a table's cell.
}

// take gives what has been written, and starts afresh.
func (r *renderer) take() string {
	text := r.out.String()
	*r.room -= len(text)
	r.out = &writer{}
	return text
}

func (r *renderer) isFull() bool { return r.out.Len() > *r.room }

// flattened gives a renderer to the same place that keeps to one line.
func (r *renderer) flattened() *renderer {
	flat := *r
	flat.flat = true
	return &flat
}

// lineOf gives an element's content as one line, and writes nothing.
func (r *renderer) lineOf(n *html.Node) string {
	apart := r.flattened()
	apart.out = &writer{}
	apart.children(n)
	return apart.out.String()
}

func (r *renderer) gap(g gap) {
	if r.flat {
		g = min(g, space)
	}
	r.out.gap(g)
}

func (r *renderer) children(n *html.Node) {
	for child := n.FirstChild; child != nil && !r.isFull(); child = child.NextSibling {
		if child.Type == html.TextNode {
			r.out.words(child.Data)
		} else if child.Type == html.ElementNode && !isUnread(child) {
			r.gap(gapAround(child.DataAtom))
			r.element(child)
			r.gap(gapAround(child.DataAtom))
		}
	}
}

// isUnread reports whether an element holds nothing for a reader. A hidden block is kept, since tabs and folds hide their content so.
func isUnread(n *html.Node) bool {
	switch n.DataAtom {
	case atom.Title, atom.Script, atom.Style, atom.Canvas, atom.Noembed, atom.Noframes, atom.Datalist, atom.Rp:
		return true
	case atom.Template:
		return !hasAttribute(n, "shadowrootmode")
	case atom.Span, atom.I, atom.A, atom.Img, atom.Svg: // These are icons, and the drawn forms of formulas.
		return attribute(n, "aria-hidden") == "true"
	case atom.Td: // Beside a listing, a cell may hold only the numbers of the lines.
		return isLineNumber(n) && holds(n, atom.Pre)
	}
	return false
}

func gapAround(a atom.Atom) gap {
	switch a {
	case atom.P, atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6, atom.Pre, atom.Blockquote, atom.Table, atom.Hr,
		atom.Ul, atom.Ol, atom.Menu, atom.Dl, atom.Figure, atom.Details, atom.Section, atom.Article:
		return blankLine
	case atom.Div, atom.Li, atom.Dt, atom.Dd, atom.Tr, atom.Caption, atom.Figcaption, atom.Summary, atom.Address, atom.Center,
		atom.Main, atom.Nav, atom.Header, atom.Footer, atom.Aside, atom.Form, atom.Fieldset, atom.Legend, atom.Dialog,
		atom.Br, atom.Iframe, atom.Frame:
		return lineBreak
	case atom.Td, atom.Th, atom.Button, atom.Label, atom.Option, atom.Textarea:
		return space
	}
	return noGap
}

func (r *renderer) element(n *html.Node) {
	inside := func() { r.children(n) }
	switch n.DataAtom {
	case atom.A:
		r.link(n)
	case atom.Img:
		r.image(n)
	case atom.Svg: // A label may be all that a table's cell says, as with a tick or a cross.
		if label := oneLine(attribute(n, "aria-label")); label != "" {
			r.out.put("![" + label + "]")
		}
	case atom.Iframe, atom.Frame:
		if target := r.resolve(attribute(n, "src")); target != "" {
			r.out.put("[" + cmp.Or(oneLine(attribute(n, "title")), "frame") + "](" + target + ")")
		}
	case atom.Code, atom.Kbd, atom.Samp, atom.Tt:
		r.code(n)
	case atom.Pre:
		r.codeBlock(n)
	case atom.Del, atom.S, atom.Strike:
		r.out.between("~~", "~~", inside)
	case atom.Sup:
		r.shifted("^", n)
	case atom.Sub:
		r.shifted("_", n)
	case atom.Math:
		r.formula(n)
	case atom.Input:
		r.checkbox(n)
	default:
		r.block(n)
	}
}

// shifted marks raised or lowered text, without which 10<sup>3</sup> would read as 103. An expression is put in brackets.
func (r *renderer) shifted(mark string, n *html.Node) {
	opening, closing := mark, ""
	if unsigned := strings.Trim(textOf(n), "+-− \n"); strings.ContainsAny(unsigned, "+-−*/") {
		opening, closing = mark+"(", ")"
	}
	r.out.between(opening, closing, func() { r.children(n) })
}

// block writes an element whose form is in its lines.
func (r *renderer) block(n *html.Node) {
	inside := func() { r.children(n) }
	if r.flat {
		inside()
		return
	}
	switch n.DataAtom {
	case atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		level := int(n.Data[1] - '0')
		r.out.between(strings.Repeat("#", level)+" ", "", func() { r.flattened().children(n) })
	case atom.Ol:
		numberItems(n)
		inside()
	case atom.Li:
		bullet := "- "
		if number, err := strconv.Atoi(attribute(n, "value")); err == nil {
			bullet = strconv.Itoa(number) + ". "
		}
		r.out.indented(strings.Repeat(" ", len(bullet)), bullet, inside)
	case atom.Dd:
		r.out.indented("  ", "", inside)
	case atom.Blockquote:
		r.out.indented("> ", "", inside)
	case atom.Hr:
		r.out.put("---")
	case atom.Table:
		r.table(n)
	default:
		inside()
	}
}

// numberItems gives each item of an ordered list the value that a browser would show.
func numberItems(list *html.Node) {
	next, err := strconv.Atoi(attribute(list, "start"))
	if err != nil {
		next = 1
	}
	for item := range list.ChildNodes() {
		if item.DataAtom != atom.Li {
			continue
		}
		if own, err := strconv.Atoi(attribute(item, "value")); err == nil {
			next = own
		}
		item.Attr = []html.Attribute{{Key: "value", Val: strconv.Itoa(next)}}
		next++
	}
}

// resolve makes a link absolute. It gives "" for one that leads nowhere else: a script, inline data or a place in this page.
func (r *renderer) resolve(link string) string {
	link = strings.Join(strings.FieldsFunc(link, unicode.IsControl), "") // A browser ignores line breaks and tabs in it.
	if link == "" || len(link) > maxURL {
		return ""
	}
	reference, err := parseReference(link)
	if err != nil || reference.Scheme == "javascript" || reference.Scheme == "data" || reference.Scheme == "blob" {
		return ""
	}
	target := r.base.ResolveReference(reference)
	target.RawQuery = escapeQuery(target.RawQuery)
	isThisPage := target.Scheme == r.page.Scheme && target.Host == r.page.Host && target.RequestURI() == r.page.RequestURI()
	if isThisPage {
		return ""
	}
	return target.String()
}

func (r *renderer) link(n *html.Node) {
	target := r.resolve(attribute(n, "href"))
	permalinks := []string{"¶", "#", "§", "🔗"} // Such a sign stands beside a heading.
	switch {
	case target == "" && slices.Contains(permalinks, strings.TrimSpace(textOf(n))):
	case target == "":
		r.children(n)
	case holds(n, atom.Pre, atom.Table, atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6): // The link is a card, or was never closed.
		r.children(n)
		r.gap(space)
		r.out.put("<" + target + ">")
	case strings.TrimSpace(textOf(n)) == target:
		r.children(n)
	default:
		r.out.between("[", "]("+target+")", func() { r.flattened().children(n) })
	}
}

// image writes an image, unless an empty description marks it as decoration.
func (r *renderer) image(n *html.Node) {
	description := oneLine(attribute(n, "alt"))
	source := cmp.Or(r.resolve(attribute(n, "data-src")), r.resolve(attribute(n, "src")))
	switch {
	case description == "" && (source == "" || hasAttribute(n, "alt")):
	case source == "":
		r.out.put("![" + description + "]")
	default:
		r.out.put("![" + description + "](" + source + ")")
	}
}

// formula prefers the TeX that a formula was made from.
func (r *renderer) formula(n *html.Node) {
	tex := attribute(n, "alttext")
	for d := range n.Descendants() {
		if tex == "" && d.DataAtom == atom.Annotation && strings.Contains(attribute(d, "encoding"), "tex") {
			tex = textOf(d)
		}
	}
	if tex == "" {
		r.out.words(textOf(n))
		return
	}
	r.out.put("$" + oneLine(tex) + "$")
}

// checkbox writes the state of an item in a list of tasks. Elsewhere, checkboxes mostly work menus.
func (r *renderer) checkbox(n *html.Node) {
	switch {
	case attribute(n, "type") != "checkbox" || !hasAttribute(n, "disabled"):
	case hasAttribute(n, "checked"):
		r.out.words("[x] ")
	default:
		r.out.words("[ ] ")
	}
}
