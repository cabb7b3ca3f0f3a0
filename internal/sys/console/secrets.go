package console

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

const (
	// shortestSecret keeps values such as "1" or "on" from blanking out half of every message.
	shortestSecret = 4
	// A secret that is shorter than wordSecret is hidden only where it is a whole word, so "prod" leaves "product" alone.
	wordSecret = 8
)

// secrets are the texts that logs and reports must not show. The zero value is ready for concurrent use.
type secrets struct {
	mu    sync.RWMutex
	texts []string // the longest first, since one may hold another
}

// Conceal keeps a text out of all later log lines, also where it is escaped for a URL or in quotes.
func (c *Console) Conceal(text string) {
	if text = strings.TrimSpace(text); len(text) < shortestSecret {
		return
	}
	quoted := strconv.Quote(text)
	c.secrets.mu.Lock()
	defer c.secrets.mu.Unlock()
	for _, form := range []string{text, url.QueryEscape(text), url.PathEscape(text), quoted[1 : len(quoted)-1]} {
		longestFirst := func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), strings.Compare(a, b)) }
		if i, known := slices.BinarySearchFunc(c.secrets.texts, form, longestFirst); !known {
			c.secrets.texts = slices.Insert(c.secrets.texts, i, form)
		}
	}
}

// Mask returns text without what was given to [Console.Conceal].
func (c *Console) Mask(text string) string {
	c.secrets.mu.RLock()
	defer c.secrets.mu.RUnlock()
	for _, secret := range c.secrets.texts {
		text = mask(text, secret)
	}
	return text
}

func mask(text, secret string) string {
	if len(secret) >= wordSecret || !strings.Contains(text, secret) {
		return strings.ReplaceAll(text, secret, Redacted)
	}
	inWord := func(r rune, _ int) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	parts := strings.Split(text, secret)
	var out strings.Builder
	for i, part := range parts {
		switch {
		case i == 0:
		case inWord(utf8.DecodeLastRuneInString(parts[i-1])) || inWord(utf8.DecodeRuneInString(part)):
			out.WriteString(secret)
		default:
			out.WriteString(Redacted)
		}
		out.WriteString(part)
	}
	return out.String()
}
