package funcs

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"net/url"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/lang/syntax"
)

// openTofuTable holds the functions that Terraform lacks.
func openTofuTable() map[string]function.Function {
	return map[string]function.Function{
		"base64gunzip": stringFunction("str", gunzip),
		"urldecode":    stringFunction("str", url.QueryUnescape),
		"cidrcontains": function.New(&function.Spec{
			Params: []function.Parameter{{Name: "containing_prefix", Type: cty.String}, {Name: "contained_ip_or_prefix", Type: cty.String}},
			Type:   function.StaticReturnType(cty.Bool),
			Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
				contained, err := prefixContains(args[0].AsString(), args[1].AsString())
				return cty.BoolVal(contained), err
			},
		}),
	}
}

func gunzip(encoded string) (string, error) {
	packed, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return "", fmt.Errorf("not base64: %w", err)
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.LimitReader(reader, syntax.MaxSize+1))
	if len(text) > syntax.MaxSize {
		return "", fmt.Errorf("the result is larger than %d MB", syntax.MaxSize>>20)
	}
	return string(text), err
}

func prefixContains(outerText, innerText string) (bool, error) {
	outer, err := netip.ParsePrefix(withoutLeadingZeros(outerText))
	if err != nil {
		return false, function.NewArgError(0, err)
	}
	inner, err := prefixOrAddress(withoutLeadingZeros(innerText))
	if err != nil {
		return false, function.NewArgError(1, err)
	}
	if outer.Addr().Is4() != inner.Addr().Is4() {
		return false, errors.New("one argument is IPv4 and the other IPv6")
	}
	return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr()), nil
}

func prefixOrAddress(text string) (netip.Prefix, error) {
	if strings.Contains(text, "/") {
		return netip.ParsePrefix(text)
	}
	address, err := netip.ParseAddr(text)
	return netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()), err
}
