package console

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

const (
	// A secret that is shorter than wordSecret is hidden only where it is a whole word, so "prod" leaves "product" alone.
	wordSecret = 8
	// partLength is the shortest run of bytes that is taken for a part of a secret, and not for a chance match.
	partLength = 12
)

// secrets are the texts that logs and reports must not show. The zero value is ready for concurrent use.
type secrets struct {
	given sync.Map // the texts that were concealed, which many units repeat

	mu    sync.RWMutex
	whole map[string]bool
	parts map[string]bool // each run of partLength bytes
}

// Conceal keeps a text out of all later log lines, and those of the origins that it holds. The origins are the secrets as
// they entered the configuration, such as a password in a URL. They are also hidden where a message quotes a part of one.
func (c *Console) Conceal(text string, origins []string) {
	if _, known := c.secrets.given.Load(text); known {
		return
	}
	defer c.secrets.given.Store(text, true)
	whole, parts := map[string]bool{}, map[string]bool{}
	add := func(secret string, inParts bool) {
		for _, form := range spellings(secret) {
			whole[form] = true
			for i := 0; inParts && i+partLength <= len(form); i++ {
				parts[form[i:i+partLength]] = true
			}
		}
	}
	text = strings.TrimSpace(text)
	derived := true // as by base64encode, so that any part of the text may be secret
	for _, origin := range origins {
		origin = strings.TrimSpace(origin)
		held := false
		for _, form := range spellings(origin) {
			eachMatch(text, form, func(int) { held = true })
		}
		if held {
			derived = false
			add(origin, true)
		}
		// A password with "/" or "@" makes programs misread an address, and quote the pieces as its host or port.
		if held && origin != text && strings.Contains(text, "://") {
			for piece := range strings.FieldsFuncSeq(origin, func(r rune) bool { return strings.ContainsRune("/@:?#&%= ", r) }) {
				add(piece, false)
			}
		}
	}
	add(text, derived)
	delete(whole, "")

	c.secrets.mu.Lock()
	defer c.secrets.mu.Unlock()
	if c.secrets.whole == nil {
		c.secrets.whole, c.secrets.parts = whole, parts
		return
	}
	maps.Copy(c.secrets.whole, whole)
	maps.Copy(c.secrets.parts, parts)
}

// spellings lists a text as it is, and as URLs, Go, JSON, HCL, shells and base64 write it.
func spellings(text string) []string {
	unquote := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	inJSON, _ := json.Marshal(text) // strings always encode
	inGo := unquote(strconv.Quote(text))
	forms := []string{
		text, url.QueryEscape(text), url.PathEscape(text), url.User(text).String(), (&url.URL{Path: text}).EscapedPath(),
		inGo, unquote(string(inJSON)), unquote(jsonText(text)),
		strings.NewReplacer("${", "$${", "%{", "%%{").Replace(inGo), strings.ReplaceAll(text, "'", `'\''`),
		base64.RawStdEncoding.EncodeToString([]byte(text)),
	}
	if decoded, err := url.PathUnescape(text); err == nil {
		forms = append(forms, decoded)
	}
	return forms
}

// eachMatch calls found with each offset at which text shows the secret.
func eachMatch(text, secret string, found func(at int)) {
	inWord := func(r rune, _ int) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	for at := 0; secret != ""; at++ {
		i := strings.Index(text[at:], secret)
		if i < 0 {
			return
		}
		at += i
		if len(secret) >= wordSecret || !inWord(utf8.DecodeLastRuneInString(text[:at])) && !inWord(utf8.DecodeRuneInString(text[at+len(secret):])) {
			found(at)
		}
	}
}

// ownNumbers matches numbers that are furrow's own. Hiding one that equals a secret would give the secret away.
var ownNumbers = regexp.MustCompile(`\.(?:hcl|json|tf|tofu)(:\d+:\d+)|exit status (\d+)`)

// Mask returns text without what was given to [Console.Conceal].
func (c *Console) Mask(text string) string {
	c.secrets.mu.RLock()
	defer c.secrets.mu.RUnlock()
	if len(c.secrets.whole) == 0 {
		return text
	}
	hidden := make([]bool, len(text))
	hide := func(at, length int) {
		for i := range length {
			hidden[at+i] = true
		}
	}
	for secret := range c.secrets.whole {
		eachMatch(text, secret, func(at int) { hide(at, len(secret)) })
	}
	for at := 0; at+partLength <= len(text); at++ {
		if c.secrets.parts[text[at:at+partLength]] {
			hide(at, partLength)
		}
	}
	for _, match := range ownNumbers.FindAllStringSubmatchIndex(text, -1) {
		if !hidden[match[0]] {
			clear(hidden[max(match[2], match[4]):match[1]])
		}
	}
	var out strings.Builder
	for at := 0; at < len(text); {
		_, size := utf8.DecodeRuneInString(text[at:])
		switch {
		case !hidden[at] && !hidden[at+size-1]:
			out.WriteString(text[at : at+size])
		case !strings.HasSuffix(out.String(), Redacted):
			out.WriteString(Redacted)
		}
		at += size
	}
	return out.String()
}
