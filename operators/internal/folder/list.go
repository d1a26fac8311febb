package folder

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// Walk visits path if it is not a folder, and otherwise the files below it, in
// the order of their names. It follows symbolic links, except one that leads
// back to a folder it is in, and passes over names that begin with a dot.
func Walk(ctx context.Context, fsys FS, path string, visit func(path string, info fs.FileInfo) error) error {
	var walk func(path string, parents []fs.FileInfo) error
	walk = func(path string, parents []fs.FileInfo) error {
		info, err := fsys.Stat(path)
		switch {
		case err != nil:
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case info.Mode().IsRegular(), !info.IsDir() && len(parents) == 0:
			return visit(path, info)
		case !info.IsDir():
			return fmt.Errorf("%s is not a regular file: a pipe or device is read only when it is named itself", path)
		case slices.ContainsFunc(parents, func(p fs.FileInfo) bool { return os.SameFile(p, info) }):
			return nil
		}
		names, err := list(fsys, path)
		for i := 0; i < len(names) && err == nil; i++ {
			if !strings.HasPrefix(names[i], ".") {
				err = walk(join(path, names[i]), append(parents, info))
			}
		}
		return err
	}
	return walk(path, nil)
}

func list(fsys FS, dir string) ([]string, error) {
	f, err := fsys.OpenFile(dir, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(0)
	slices.Sort(names)
	return names, err
}
