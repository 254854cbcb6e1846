// Esbuild bundles and minifies a small TypeScript program.
package main

import (
	"fmt"
	"log"

	"github.com/evanw/esbuild/pkg/api"
)

var modules = map[string]string{
	"shapes": `export enum Kind { Circle, Square }
		export class Shape { #size: number
			constructor(readonly kind: Kind, size = 1) { this.#size = size }
			get area() { return this.#size ** 2 * (this.kind === Kind.Circle ? Math.PI : 1) } }
		export const unused = () => "dropped"`,
	"entry": `import { Kind, Shape } from "shapes"
		async function* all() { yield new Shape(Kind.Circle, 0x10); yield new Shape(Kind.Square) }
		(async () => { for await (const { area, ...rest } of all()) console.log(area ?? rest?.kind) })()`,
}

func fromMemory(build api.PluginBuild) {
	build.OnResolve(api.OnResolveOptions{Filter: ".*"}, func(args api.OnResolveArgs) (api.OnResolveResult, error) {
		return api.OnResolveResult{Path: args.Path, Namespace: "memory"}, nil
	})
	build.OnLoad(api.OnLoadOptions{Filter: ".*"}, func(args api.OnLoadArgs) (api.OnLoadResult, error) {
		text := modules[args.Path]
		return api.OnLoadResult{Contents: &text, Loader: api.LoaderTS}, nil
	})
}

func main() {
	result := api.Build(api.BuildOptions{
		EntryPoints:       []string{"entry"},
		Bundle:            true,
		Target:            api.ES2016,
		MinifySyntax:      true,
		MinifyIdentifiers: true,
		Sourcemap:         api.SourceMapInline,
		Plugins:           []api.Plugin{{Name: "memory", Setup: fromMemory}},
	})
	if len(result.Errors) > 0 {
		log.Fatal(result.Errors[0].Text)
	}
	fmt.Printf("%s", result.OutputFiles[0].Contents)
}
