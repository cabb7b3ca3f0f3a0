package discover

import "slices"

// keep returns the components that pass a test, in a new slice.
func keep(components []*Component, test func(*Component) bool) []*Component {
	return slices.DeleteFunc(slices.Clone(components), func(c *Component) bool { return !test(c) })
}

// byHome indexes components so that one unit is found whichever tree it is in. The first of several wins.
func byHome(components []*Component) map[string]*Component {
	homes := make(map[string]*Component, len(components))
	for _, c := range slices.Backward(components) {
		homes[c.home] = c
	}
	return homes
}

// distinct keeps the first component of each home.
func distinct(components []*Component) []*Component {
	homes := byHome(components)
	return keep(components, func(c *Component) bool {
		first := homes[c.home] == c
		if first {
			delete(homes, c.home)
		}
		return first
	})
}

func intersect(components, others []*Component) []*Component {
	homes := byHome(others)
	return keep(components, func(c *Component) bool { return homes[c.home] != nil })
}

func subtract(components, others []*Component) []*Component {
	homes := byHome(others)
	return keep(components, func(c *Component) bool { return homes[c.home] == nil })
}

func isUnit(c *Component) bool { return c.Kind == Unit }
