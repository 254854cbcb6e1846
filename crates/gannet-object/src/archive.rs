//! Package archives, as the linker and the go command read them.

const MAGIC: &[u8] = b"!<arch>\n";
const HEADER_SIZE: usize = 60;
const NAME_SIZE: usize = 16;
const OBJECT_MEMBER: &str = "_go_.o";
/// Parts the header of that member from the object.
const END_OF_TEXT: &[u8] = b"\n!\n";

/// The member that holds Gannet's interface. The linker skips it, as its name is short.
pub const INTERFACE_MEMBER: &str = "__.GANNET";

/// An archive being written.
pub struct Archive {
    pieces: Vec<Vec<u8>>,
}

/// A compiled package, with what its archive says about it.
pub struct PackageObject<'a> {
    /// The line, starting `go object`, that the linker compares with its own.
    pub header: &'a str,
    /// The id by which the go command knows the package, or nothing.
    pub build_id: &'a str,
    /// The package is named `main`.
    pub is_main: bool,
    /// Its cgo directives, as JSON.
    pub cgo_directives: Option<&'a str>,
    /// The pieces of the object, from its magic number on.
    pub object: Vec<Vec<u8>>,
}

impl Archive {
    /// Starts an archive with the package's Go object.
    pub fn new(package: PackageObject<'_>) -> Self {
        let mut header = format!("{}\n", package.header);
        if !package.build_id.is_empty() {
            header += &format!("build id \"{}\"\n", package.build_id);
        }
        header += if package.is_main { "main\n\n" } else { "\n" };
        let cgo = package.cgo_directives.map(str::trim_end);
        let cgo = cgo.map(|json| format!("\n$$\n\n$$\n\n\n$$  // cgo\n{json}\n\n$$\n\n"));
        let cgo = cgo.unwrap_or_default();

        let mut archive = Self { pieces: vec![MAGIC.to_vec()] };
        archive.add("__.PKGDEF", header.as_bytes());
        archive.add_object((header + &cgo).as_bytes(), package.object);
        archive
    }

    /// Appends a member. The linker loads it if its name ends in `.o` or `.syso`, or is cut short.
    pub fn add(&mut self, name: &str, contents: &[u8]) {
        self.add_pieces(name, vec![contents.to_vec()]);
    }

    fn add_object(&mut self, text: &[u8], mut object: Vec<Vec<u8>>) {
        object.insert(0, [text, END_OF_TEXT].concat());
        self.add_pieces(OBJECT_MEMBER, object);
    }

    fn add_pieces(&mut self, name: &str, pieces: Vec<Vec<u8>>) {
        let size: usize = pieces.iter().map(Vec::len).sum();
        let name = name.bytes().chain(std::iter::repeat(b' ')).take(NAME_SIZE);
        let rest = format!("{:<12}{:<6}{:<6}{:<8}{size:<10}`\n", 0, 0, 0, 644);
        self.pieces.push(name.chain(rest.bytes()).collect());
        self.pieces.extend(pieces);
        self.pieces.push(vec![0; size % 2]);
    }

    /// The archive's bytes, in pieces. Most are never needed in one place.
    pub fn finish(self) -> Vec<Vec<u8>> {
        self.pieces
    }
}

/// The pieces of a package's archive with another Go object in it.
pub fn replace_object(archive: &[u8], object: Vec<Vec<u8>>) -> Option<Vec<Vec<u8>>> {
    let member = find_member(archive, OBJECT_MEMBER)?;
    let old = &archive[member.clone()];
    let text = old.windows(END_OF_TEXT.len()).position(|window| window == END_OF_TEXT)?;
    let mut new = Archive { pieces: vec![archive[..member.start - HEADER_SIZE].to_vec()] };
    new.add_object(&old[..text], object);
    new.pieces.push(archive.get(member.end.next_multiple_of(2)..)?.to_vec());
    Some(new.pieces)
}

/// Where the contents of the member called `name` lie in an archive.
pub fn find_member(archive: &[u8], name: &str) -> Option<std::ops::Range<usize>> {
    members(archive).find(|member| member.0 == name.as_bytes()).map(|member| member.1)
}

/// The name of each whole member of an archive, and where its contents lie.
pub fn members(archive: &[u8]) -> impl Iterator<Item = (&[u8], std::ops::Range<usize>)> {
    let mut at = if archive.starts_with(MAGIC) { MAGIC.len() } else { archive.len() };
    std::iter::from_fn(move || {
        let header = archive.get(at..)?.get(..HEADER_SIZE)?;
        let size: usize = str::from_utf8(&header[48..58]).ok()?.trim().parse().ok()?;
        let contents = at + HEADER_SIZE..at + HEADER_SIZE + size;
        at = contents.end.next_multiple_of(2);
        (contents.end <= archive.len()).then_some((header[..NAME_SIZE].trim_ascii_end(), contents))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_of_odd_size_are_found_again() {
        let package = PackageObject {
            header: "go object",
            build_id: "a/b",
            is_main: true,
            cgo_directives: None,
            object: vec![b"co".into(), b"de".into()],
        };
        let mut archive = Archive::new(package);
        archive.add("odd.o", b"123");
        archive.add(INTERFACE_MEMBER, b"items");
        let bytes = archive.finish().concat();
        let member = |name| find_member(&bytes, name).map(|range| &bytes[range]);
        assert_eq!(member("_go_.o"), Some(&b"go object\nbuild id \"a/b\"\nmain\n\n\n!\ncode"[..]));
        assert_eq!(member(INTERFACE_MEMBER), Some(&b"items"[..]));
        assert_eq!(find_member(&bytes[..bytes.len() - 3], INTERFACE_MEMBER), None);
        let longer = replace_object(&bytes, vec![b"new\n!\ncode".into()]).unwrap().concat();
        assert_eq!(find_member(&longer, "odd.o").map(|range| &longer[range]), Some(&b"123"[..]));
        assert_eq!(replace_object(&longer, vec![b"code".into()]).unwrap().concat(), bytes);
    }
}
