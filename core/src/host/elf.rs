//! What one ELF file asks of the dynamic loader.

use std::fs::File;
use std::os::unix::fs::FileExt;

use elf::ElfStream;
use elf::abi::{
    DT_NEEDED, DT_NULL, DT_RPATH, DT_RUNPATH, DT_STRTAB, EI_NIDENT, PT_DYNAMIC, PT_INTERP, PT_LOAD,
};
use elf::dynamic::DynamicTable;
use elf::endian::AnyEndian;
use elf::file::{FileHeader, parse_ident};
use elf::segment::{ProgramHeader, SegmentTable};

const MAX_TABLE: u64 = 64 << 10;
const MAX_STRING: u64 = 4096;
const READ_AHEAD: usize = 1024;
const MAX_NEEDED: usize = 256;

#[derive(Clone, Debug, Default)]
pub(super) struct Dynamic {
    /// The processor, since the loader passes over libraries for another.
    pub machine: u16,
    pub needed: Vec<String>,
    pub rpath: Option<String>,
    pub runpath: Option<String>,
}

/// The stretch of a file that was read last. What is wanted next is usually in it.
struct Window<'a> {
    file: &'a File,
    start: u64,
    bytes: Vec<u8>,
}

impl<'a> Window<'a> {
    fn of(file: &'a File) -> Self {
        Self {
            file,
            start: 0,
            bytes: vec![],
        }
    }

    /// The file's header, and the bytes of its table of segments.
    fn program_headers(&mut self) -> Option<(FileHeader<AnyEndian>, Vec<u8>)> {
        let (ident, tail) = self.at(0, 64)?.split_at_checked(EI_NIDENT)?;
        let header = FileHeader::parse_tail(parse_ident::<AnyEndian>(ident).ok()?, tail).ok()?;
        let length = u64::from(header.e_phnum) * u64::from(header.e_phentsize);
        Some((header, self.at(header.e_phoff, length)?.to_vec()))
    }

    fn string_at(&mut self, offset: u64) -> Option<String> {
        let bytes = self.at(offset, MAX_STRING)?;
        Some(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next()?).into_owned())
    }

    /// Fewer bytes at the end of the file.
    fn at(&mut self, offset: u64, length: u64) -> Option<&[u8]> {
        let length = usize::try_from(length.min(MAX_TABLE)).ok()?;
        let skip = offset
            .checked_sub(self.start)
            .and_then(|skip| usize::try_from(skip).ok());
        if let Some(skip) = skip.filter(|skip| skip.saturating_add(length) <= self.bytes.len()) {
            return self.bytes.get(skip..skip + length);
        }
        self.bytes.resize(length + READ_AHEAD, 0);
        let read = self.file.read_at(&mut self.bytes, offset).unwrap_or(0);
        self.bytes.truncate(read);
        self.start = offset;
        self.bytes.get(..length.min(read))
    }
}

/// Where in the file the bytes are that get loaded at `address`.
pub fn file_offset(segments: impl Iterator<Item = ProgramHeader>, address: u64) -> Option<u64> {
    segments
        .filter(|segment| segment.p_type == PT_LOAD)
        .find_map(|segment| {
            address
                .checked_sub(segment.p_vaddr)
                .filter(|&into| into < segment.p_filesz)?
                .checked_add(segment.p_offset)
        })
}

/// `None` for anything but a dynamically linked ELF file. Only program headers are used: a file need have no others.
pub(super) fn read(file: &File) -> Option<Dynamic> {
    let mut window = Window::of(file);
    let (header, table) = window.program_headers()?;
    let segments = SegmentTable::new(header.endianness, header.class, &table);
    let dynamic = segments
        .iter()
        .find(|segment| segment.p_type == PT_DYNAMIC)?;
    let table = window.at(dynamic.p_offset, dynamic.p_filesz)?.to_vec();
    let entries = DynamicTable::new(header.endianness, header.class, &table);
    let entries: Vec<_> = entries
        .iter()
        .take_while(|entry| entry.d_tag != DT_NULL)
        .collect();
    let values = |tag: i64| {
        entries
            .iter()
            .filter(move |entry| entry.d_tag == tag)
            .map(|entry| entry.d_val())
    };

    let strings = file_offset(segments.iter(), values(DT_STRTAB).next()?)?;
    let mut string = |offset: u64| window.string_at(strings.checked_add(offset)?);
    Some(Dynamic {
        machine: header.e_machine,
        needed: values(DT_NEEDED)
            .take(MAX_NEEDED)
            .filter_map(&mut string)
            .collect(),
        rpath: values(DT_RPATH).next().and_then(&mut string),
        runpath: values(DT_RUNPATH).next().and_then(&mut string),
    })
}

/// The loader that a program names.
pub(super) fn interpreter(file: &File) -> Option<String> {
    let mut window = Window::of(file);
    let (header, table) = window.program_headers()?;
    let segments = SegmentTable::new(header.endianness, header.class, &table);
    let segment = segments
        .iter()
        .find(|segment| segment.p_type == PT_INTERP)?;
    window.string_at(segment.p_offset)
}

/// The functions and variables that a file takes from others. `None` if it has no table of them.
pub(super) fn imports(file: File) -> Option<Vec<String>> {
    let mut stream = ElfStream::<AnyEndian, _>::open_stream(file).ok()?;
    let (symbols, names) = stream.dynamic_symbol_table().ok()??;
    let undefined = symbols.iter().filter(|symbol| symbol.is_undefined());
    let found =
        undefined.filter_map(|symbol| names.get(usize::try_from(symbol.st_name).ok()?).ok());
    Some(found.map(String::from).collect())
}
