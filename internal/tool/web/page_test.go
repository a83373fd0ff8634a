package web

import (
	"errors"
	"fmt"
	"net/url"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"
)

func convert(source string) (string, error) {
	return markdown(source, &url.URL{Scheme: "https", Host: "a.test", Path: "/docs/page"})
}

func TestPagesBecomeMarkdown(t *testing.T) {
	for name, tt := range map[string]struct{ html, want string }{
		"headings and paragraphs": {
			"<title>Guide – A</title><h1>Guide<a href=#g>¶</a></h1><p>One\n  <b>two</b>&nbsp;&amp; 10<sup>3</sup>.<br>Next<h2><span></span></h2><h3><div>Deep</div></h3>",
			"Title: Guide – A\n\n# Guide\n\nOne two & 10^3.\nNext\n\n### Deep",
		},
		"raised and lowered text": {"2<sup>n+1</sup>*3, 10<sup>-3</sup>, log<sub>2</sub> 8, a<sub>i - 1</sub>", "2^(n+1)*3, 10^-3, log_2 8, a_(i - 1)"},
		"an icon that says something": {
			`<table><tr><th>Plan<th>SSO<tr><td>Free<td><svg aria-label="Not supported"><path/></svg><svg aria-label=x aria-hidden=true></svg></table>`,
			"| Plan | SSO |\n| --- | --- |\n| Free | ![Not supported] |",
		},
		"a title is not repeated": {"<title>Guide</title><h1>Guide</h1>", "# Guide"},
		"what is not for reading": {
			`<style>p{}</style><p>a<!-- no --><svg><title>icon</title><path/></svg><span aria-hidden=true>x</span><template>t</template>`, "a",
		},
		"hidden tabs and the text for those without scripts": {`<div hidden>Go</div><noscript><p>Posts</p></noscript>`, "Go\n\nPosts"},
		"links are absolute": {
			`<a href="../x?a=1&amp;b=c d">up</a> <a href="//b.test/100%"> far </a> <a href="#top">here</a> <a href="javascript:f()">run</a> <a href=/e></a>`,
			"[up](https://a.test/x?a=1&b=c%20d) [far](https://b.test/100%25) here run",
		},
		"a base moves links":         {`<base href="/v2/"><a href=x>x</a>`, "[x](https://a.test/v2/x)"},
		"a link that shows its URL":  {`<a href="https://b.test/">https://b.test/</a>`, "https://b.test/"},
		"a link around a whole card": {`<a href=/p><h2>Post</h2><p>Text</p></a>`, "## Post\n\nText\n\n<https://a.test/p>"},
		"images without their data": {
			`<img alt=Chart src="data:image/png;base64,AAAA"> <img alt="" src=dot.gif> <img alt=Map src="data:," data-src=m.png>`,
			"![Chart] ![Map](https://a.test/docs/m.png)",
		},
		"frames": {`<frameset><frame src=toc.html></frameset>`, "[frame](https://a.test/docs/toc.html)"},
		"lists": {
			`<p>Do:<ol start=3><li><p>a</p><ul><li>b<li><li><input type=checkbox disabled checked>c</ul><li><p>d<pre>x
 y</pre></ol>after`,
			"Do:\n\n3. a\n   - b\n   - [x] c\n4. d\n\n   ```\n   x\n    y\n   ```\n\nafter",
		},
		"quotes and terms": {`<blockquote><p>a<p>b</blockquote><dl><dt>f()<dd>Does <del>x</del> y</dl>`, "> a\n>\n> b\n\nf()\n  Does ~~x~~ y"},
		"code keeps its spaces": {
			"<pre><code class=language-go>if a &lt; b {\r\n\t<span>f</span>(\"```\")\n\n}\n</code><button>Copy</button></pre>",
			"````go\nif a < b {\n\tf(\"```\")\n\n}\n````",
		},
		"code whose lines are elements": {
			`<pre><div><span class=ln>1</span>a</div><div><br></div><div>&nbsp; b<br></div></pre>`, "```\na\n\n  b\n```",
		},
		"code beside its numbers": {
			"<div class=highlight-python><table><tr><td class=linenos><pre>1\n2</pre><td><pre>a\n  b</pre></table></div>", "```\na\n  b\n```",
		},
		"code in a line": {"Use <code>a_b*</code>, <code>`x`</code> or <code><a href=T>T</a></code>.", "Use `a_b*`, `` `x` `` or [T](https://a.test/docs/T)."},
		"formulas":       {`<math><mi>x</mi><annotation encoding="application/x-tex">x^2</annotation></math>`, "$x^2$"},
		"tables keep their columns": {
			`<table><caption>Cap</caption><tr><th colspan=2>A<th>B<tr><td rowspan=2>x<td><td><p>a|b<p>c<tr><td>1<td><code>2</code></table>`,
			"Cap\n\n| A |  | B |\n| --- | --- | --- |\n| x |  | a\\|b c |\n| x | 1 | `2` |",
		},
		"a table that lays out a page": {
			`<table><tr><td><h1>Top</h1><td><table><tr><td>a<td>b</table></table>`, "# Top\n\n| a | b |\n| --- | --- |",
		},
		"the main part comes first": {
			`<nav><a href=/>Home</a></nav><main><h1>T</h1></main><footer>End</footer>`, "# T\n\n[The rest of the page:]\n\n[Home](https://a.test/)\nEnd",
		},
		"a page that scripts fill": {`<div id=app></div><script>load()</script>`, "[The page has little text. Its scripts, which were not run, may load more.]"},
		"a page that moves on":     {`<meta http-equiv=Refresh content="0; URL='new/'">`, "[A browser would go on to https://a.test/docs/new/]"},
		"hundreds of unclosed tags": {
			strings.Repeat("<div><font>", 600) + "a<style>x</style><br><a href=b>b</a>", "a\n[b](https://a.test/docs/b)",
		},
		"misnested tags":         {`<h2>a</h3></b><a href=x>b<a href=y>c</a></p></div><p>d`, "## a\n\n[b](https://a.test/docs/x)[c](https://a.test/docs/y)\n\nd"},
		"text astray in a table": {`<table>a<form><tr><td>b<td>c</form><tr>d</table>e`, "a\nb c\nd\n\ne"},
		"groups of rows":         {"<table>\n<thead><tr><th>a<th>b</thead>\n<tbody><tr><td>c<td>d</tbody></table>", "| a | b |\n| --- | --- |\n| c | d |"},
		"rustdoc's line numbers": {"<pre><a href=#1 data-nosnippet>1</a>use a;</pre>", "```\nuse a;\n```"},
		"a megabyte of styles":   {"<style>" + strings.Repeat(".a{b:c}", 150000) + "</style><p>a", "a"},
	} {
		if got, err := convert(tt.html); got != tt.want || err != nil {
			t.Errorf("%s: got %v\n%s\nwant\n%s", name, err, got, tt.want)
		}
	}
}

func TestASmallPageCannotBecomeEndlessText(t *testing.T) {
	long := strings.Repeat("x", 8000)
	for name, source := range map[string]string{
		"links":   `<base href="/` + long + `/">` + strings.Repeat("<a href=a>a</a>", 5000),
		"cells":   `<base href="/` + long + `/"><table><tr><td><td>` + strings.Repeat("<a href=a>a</a>", 5000),
		"spans":   "<table><tr><td rowspan=9999>" + long + "<td>" + strings.Repeat("<tr>", 5000),
		"margins": strings.Repeat("<blockquote>", 100) + "<pre>" + strings.Repeat("a\n", 60000),
		"tags":    strings.Repeat("<p>", maxNodes+1),
	} {
		if text, err := convert(source); !errors.Is(err, errTooLarge) {
			t.Errorf("%s: got %d bytes and %v", name, len(text), err)
		}
	}
}

func TestMisnestedTagsCostNoMoreThanOthers(t *testing.T) {
	var unclosed strings.Builder
	for i := range 400 {
		fmt.Fprintf(&unclosed, "<b id=%d>", i)
	}
	for _, source := range []string{"<p>" + unclosed.String() + strings.Repeat("<p>x", 20000), strings.Repeat("abcdefgh</q>", 20000), "<table>" + strings.Repeat("x<tr>", 20000)} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := convert(source)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; err != nil || used > 200*uint64(len(source)) {
			t.Errorf("%.20s took %d bytes for %d, and gave %v", source, used, len(source), err)
		}
	}
}

func FuzzMarkdown(f *testing.F) {
	f.Add("<ul><li><ol><li><blockquote><a href=x><pre>a</pre></a><table><tr><td rowspan=2>b<td><main>c")
	f.Add("<html role=main><dl><dd><li><del><h1><code>`<br>\n<math>x")
	f.Fuzz(func(t *testing.T, source string) {
		text, err := convert(source)
		if err == nil && (text == "" || utf8.ValidString(source) && !utf8.ValidString(text)) {
			t.Errorf("got %q", text)
		}
	})
}
