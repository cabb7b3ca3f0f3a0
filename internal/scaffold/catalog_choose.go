package scaffold

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"furrow/internal/source"
)

const descriptionWidth = 110

// ListModules prints the modules whose text holds search, whatever its case. A module keeps its number in every search.
func ListModules(w io.Writer, modules []Module, search string) error {
	var list strings.Builder
	for i, m := range modules {
		if !strings.Contains(strings.ToLower(m.Title+"\n"+m.Description+"\n"+m.Source+"\n"+strings.Join(m.Tags, "\n")), strings.ToLower(search)) {
			continue
		}
		fmt.Fprintf(&list, "%3d  %s\n", i+1, m.Title)
		if letters := []rune(m.Description); len(letters) > descriptionWidth {
			fmt.Fprintf(&list, "     %s...\n", string(letters[:descriptionWidth-3]))
		} else if m.Description != "" {
			fmt.Fprintf(&list, "     %s\n", m.Description)
		}
		fmt.Fprintf(&list, "     %s\n", source.Redact(m.Source))
	}
	_, err := io.WriteString(w, printable(cmp.Or(list.String(), "No module matches.\n")))
	return err
}

// ChooseModule asks until the person has picked a module, or returns nil if they leave.
func ChooseModule(ctx context.Context, w io.Writer, ask func(context.Context, string) (string, error), modules []Module) (*Module, error) {
	for {
		answer, err := ask(ctx, "Type a number to scaffold, ?NUMBER to read its README, words to search, or nothing to leave: ")
		if err != nil || answer == "" {
			return nil, err
		}
		text, wantsReadme := strings.CutPrefix(answer, "?")
		switch number, notNumber := strconv.Atoi(strings.TrimSpace(text)); {
		case notNumber != nil:
			err = ListModules(w, modules, answer)
		case number < 1 || number > len(modules):
			_, err = fmt.Fprintf(w, "The numbers go from 1 to %d.\n", len(modules))
		case wantsReadme:
			_, err = fmt.Fprintln(w, cmp.Or(modules[number-1].Readme, "It has no README."))
		default:
			return &modules[number-1], nil
		}
		if err != nil {
			return nil, err
		}
	}
}
