// Reads the export data that the lines `path=file` of a file name, and prints all that it says.
// The second argument is GOROOT.
package main

import (
	"bufio"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
)

type printer struct {
	files   *token.FileSet
	seen    map[types.Object]bool
	pending []types.Object
	out     *bufio.Writer
	// The type of a variable may have been inferred, and then only its identity is compared.
	isLoose bool
}

func (p *printer) at(object types.Object) {
	if p.isLoose {
		return
	}
	position := p.files.Position(object.Pos())
	// For a file that uses cgo, the stock compiler gives the line in what cgo made of it.
	if usesCgo(position.Filename) {
		position.Line = 0
	}
	// It also names some results for its own ends.
	name, _, _ := strings.Cut(object.Name(), "#rv")
	fmt.Fprintf(p.out, " %s@%s:%d", name, position.Filename, position.Line)
}

var cgoFiles = map[string]bool{}

func usesCgo(file string) bool {
	if _, ok := cgoFiles[file]; !ok {
		text, _ := os.ReadFile(strings.Replace(file, "$GOROOT", os.Args[2], 1))
		cgoFiles[file] = strings.Contains(string(text), "\nimport \"C\"")
	}
	return cgoFiles[file]
}

func (p *printer) want(object types.Object) {
	if object.Pkg() != nil && !p.seen[object] {
		p.seen[object] = true
		p.pending = append(p.pending, object)
	}
}

func (p *printer) params(list *types.TypeParamList) {
	for param := range list.TypeParams() {
		p.at(param.Obj())
		p.walk(param.Constraint())
	}
}

func (p *printer) variables(all func(func(*types.Var) bool)) {
	for variable := range all {
		p.at(variable)
		p.walk(variable.Type())
	}
}

func (p *printer) walk(t types.Type) {
	if p.isLoose {
		t = types.Unalias(t)
	}
	fmt.Fprintf(p.out, " (%s", strings.TrimPrefix(fmt.Sprintf("%T", t), "*types."))
	switch t := t.(type) {
	case *types.Basic:
		if fmt.Fprint(p.out, t.Kind()); !p.isLoose {
			fmt.Fprint(p.out, t.Name())
		}
	case *types.TypeParam:
		fmt.Fprint(p.out, t.Index(), t.Obj().Name())
	case *types.Array:
		fmt.Fprint(p.out, t.Len())
		p.walk(t.Elem())
	case *types.Chan:
		fmt.Fprint(p.out, t.Dir())
		p.walk(t.Elem())
	case interface {
		Obj() *types.TypeName
		TypeArgs() *types.TypeList
	}:
		fmt.Fprint(p.out, " ", t.Obj().Pkg(), ".", t.Obj().Name())
		p.want(t.Obj())
		for argument := range t.TypeArgs().Types() {
			p.walk(argument)
		}
	case *types.Map:
		p.walk(t.Key())
		p.walk(t.Elem())
	case interface{ Elem() types.Type }:
		p.walk(t.Elem())
	case *types.Signature:
		p.params(t.TypeParams())
		p.variables(t.Params().Variables())
		fmt.Fprint(p.out, " ", t.Variadic())
		p.variables(t.Results().Variables())
	case *types.Struct:
		for index := range t.NumFields() {
			fmt.Fprintf(p.out, " %s %t %q", t.Field(index).Id(), t.Field(index).Embedded(), t.Tag(index))
		}
		p.variables(t.Fields())
	case *types.Union:
		for term := range t.Terms() {
			fmt.Fprint(p.out, " ", term.Tilde())
			p.walk(term.Type())
		}
	case *types.Interface:
		fmt.Fprint(p.out, " ", t.IsImplicit(), t.IsComparable())
		for method := range t.Methods() {
			fmt.Fprint(p.out, " ", method.Id())
			p.at(method)
			p.walk(method.Type())
		}
		for embedded := range t.EmbeddedTypes() {
			p.walk(embedded)
		}
	}
	fmt.Fprint(p.out, ")")
}

func (p *printer) object(object types.Object) {
	p.at(object)
	fmt.Fprintf(p.out, " %T", object)
	_, p.isLoose = object.(*types.Var)
	switch t := object.Type().(type) {
	case *types.Named:
		if t.Obj() == object {
			p.params(t.TypeParams())
			p.walk(t.Underlying())
			for method := range t.Methods() {
				fmt.Fprint(p.out, "\n\t")
				p.at(method)
				p.at(method.Signature().Recv())
				p.walk(method.Signature().Recv().Type())
				p.params(method.Signature().RecvTypeParams())
				p.walk(method.Type())
			}
		}
	case *types.Alias:
		if t.Obj() == object {
			p.params(t.TypeParams())
			p.walk(t.Rhs())
		}
	}
	p.walk(object.Type())
	p.isLoose = false
	if constant, ok := object.(*types.Const); ok {
		fmt.Fprint(p.out, " = ", constant.Val().ExactString())
	}
	fmt.Fprintln(p.out)
}

func main() {
	text, err := os.ReadFile(os.Args[1])
	if err != nil {
		panic(err)
	}
	files := map[string]string{}
	for line := range strings.Lines(string(text)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), "=")
		files[path] = file
	}
	out := bufio.NewWriter(os.Stdout)
	defer out.Flush()
	for _, path := range slices.Sorted(maps.Keys(files)) {
		// Each file is read alone, so it has to hold all that it mentions.
		p := printer{files: token.NewFileSet(), seen: map[types.Object]bool{}, out: out}
		open := func(path string) (io.ReadCloser, error) { return os.Open(files[path]) }
		imported, err := importer.ForCompiler(p.files, "gc", open).Import(path)
		if err != nil {
			panic(err)
		}
		fmt.Fprintln(out, imported)
		for _, name := range imported.Scope().Names() {
			if token.IsExported(name) {
				p.want(imported.Scope().Lookup(name))
			}
		}
		for next := 0; next < len(p.pending); next++ {
			p.object(p.pending[next])
		}
	}
}
