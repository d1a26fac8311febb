package sluice_test

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "add new names to docs/api.txt")

func TestAPIOnlyGrows(t *testing.T) {
	const path = "docs/api.txt"
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	present := listAPI(t)
	for _, line := range promised {
		if !slices.Contains(present, line) {
			t.Errorf("released, but now gone or changed: %s", line)
		}
	}
	added := slices.DeleteFunc(present, func(line string) bool { return slices.Contains(promised, line) })
	if *update {
		all := slices.Sorted(slices.Values(append(promised, added...)))
		require.NoError(t, os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o600))
		return
	}
	require.Empty(t, added, "not in %s; if they are to stay for good, run: go test . -update", path)
}

// listAPI returns a line for each exported name, field and method of the public packages.
func listAPI(t *testing.T) (lines []string) {
	archives, public := map[string]string{}, []string{}
	for _, line := range goList(t, "-export", "-deps", "-f", "{{.ImportPath}} {{.Name}} {{.Export}}", "./...") {
		fields := strings.SplitN(line, " ", 3)
		if len(fields) < 3 || fields[2] == "" {
			continue
		}
		path := fields[0]
		archives[path] = fields[2]
		if strings.HasPrefix(path, module+"/") && fields[1] != "main" && !strings.Contains(path, "/internal/") {
			public = append(public, path)
		}
	}
	loader := importer.ForCompiler(token.NewFileSet(), runtime.Compiler, func(path string) (io.ReadCloser, error) {
		return os.Open(archives[path])
	})
	for _, path := range public {
		pkg, err := loader.Import(path)
		require.NoError(t, err)
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				for _, line := range describe(object) {
					lines = append(lines, strings.TrimPrefix(path, module+"/")+": "+line)
				}
			}
		}
	}
	return lines
}

func describe(object types.Object) []string {
	show := func(t types.Type) string {
		return types.TypeString(t, func(pkg *types.Package) string {
			if pkg == object.Pkg() {
				return ""
			}
			return pkg.Name()
		})
	}
	name := object.Name()
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s = %s", name, show(object.Type()), object.Val())}
	case *types.Var:
		return []string{fmt.Sprintf("var %s %s", name, show(object.Type()))}
	case *types.Func:
		return []string{"func " + name + signature(object.Signature(), show)}
	}
	typ := types.Unalias(object.Type())
	lines := []string{fmt.Sprintf("type %s %s", show(object.Type()), show(typ.Underlying()))}
	if fields, ok := typ.Underlying().(*types.Struct); ok {
		lines[0] = fmt.Sprintf("type %s struct", show(object.Type()))
		for i := range fields.NumFields() {
			if field := fields.Field(i); field.Exported() {
				lines = append(lines, strings.TrimSpace(fmt.Sprintf("field %s.%s %s %s", name, field.Name(), show(field.Type()), fields.Tag(i))))
			}
		}
	}
	for method := range types.NewMethodSet(types.NewPointer(typ)).Methods() {
		if method := method.Obj(); method.Exported() {
			lines = append(lines, fmt.Sprintf("method %s.%s%s", name, method.Name(), signature(method.Type().(*types.Signature), show)))
		}
	}
	return lines
}

// signature leaves out the names of parameters and results, which no caller depends on.
func signature(s *types.Signature, show func(types.Type) string) (text string) {
	var typeParams []string
	for p := range s.TypeParams().TypeParams() {
		typeParams = append(typeParams, show(p)+" "+show(p.Constraint()))
	}
	if typeParams != nil {
		text = "[" + strings.Join(typeParams, ", ") + "]"
	}
	unnamed := func(tuple *types.Tuple) *types.Tuple {
		var vars []*types.Var
		for v := range tuple.Variables() {
			vars = append(vars, types.NewParam(token.NoPos, nil, "", v.Type()))
		}
		return types.NewTuple(vars...)
	}
	return text + strings.TrimPrefix(show(types.NewSignatureType(nil, nil, nil, unnamed(s.Params()), unnamed(s.Results()), s.Variadic())), "func")
}
