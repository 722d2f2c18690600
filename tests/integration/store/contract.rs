//! What every store must do. [`contract!`] makes one test of each case for one backend.

use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use logferry::error::is_refusal;
use logferry::warehouse::store::{Entry, Store, Upload};

/// Opens the store at a suffix of one fresh URL.
pub type Open<'a> = &'a dyn Fn(&str) -> Arc<dyn Store>;

/// `contract!(#[attribute] backend)`, where `backend()` gives a closure that fits [`Open`].
macro_rules! contract {
    ($(#[$attribute:meta])? $backend:ident) => {
        contract!(@cases [$(#[$attribute])?] $backend;
            a_file_is_hidden_until_it_is_published
            publishing_replaces_a_file_whole
            files_of_any_size_read_back
            what_is_missing_is_no_error
            listing_filters_and_tells_folders_from_files
            odd_names_stay_as_they_are
            no_path_leaves_the_root
            a_dropped_upload_leaves_nothing
            a_fenced_upload_never_lands_and_other_owners_go_on
            a_sealed_file_stays_hidden_and_can_be_fenced
            uploads_run_side_by_side
            a_url_may_name_one_file
        );
    };
    (@cases $attribute:tt $backend:ident; $($case:ident)*) => {
        $(contract!(@case $attribute $backend; $case);)*
    };
    (@case [$($attribute:tt)*] $backend:ident; $case:ident) => {
        #[test]
        $($attribute)*
        fn $case() {
            $crate::store::contract::$case(&$backend());
        }
    };
}
pub(crate) use contract;

pub fn noise(length: usize) -> Bytes {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes.into()
}

pub fn start(store: &dyn Store, folder: &str, owner: &str, content: &[u8]) -> Box<dyn Upload> {
    let mut upload = store.create(folder, owner).unwrap();
    upload.write(Bytes::copy_from_slice(content)).unwrap();
    upload
}

pub fn try_put(store: &dyn Store, folder: &str, name: &str, content: &[u8]) -> anyhow::Result<()> {
    let mut upload = store.create(folder, "me")?;
    upload.write(Bytes::copy_from_slice(content))?;
    upload.publish(name)
}

pub fn put(store: &dyn Store, folder: &str, name: &str, content: &[u8]) {
    try_put(store, folder, name, content).unwrap();
}

pub fn get(store: &dyn Store, path: &str) -> Vec<u8> {
    let mut content = Vec::new();
    store.read(path).unwrap().expect(path).read_to_end(&mut content).unwrap();
    content
}

/// Hidden ones too.
pub fn names(store: &dyn Store, folder: &str) -> Vec<String> {
    sorted(store.list(folder, &|_| true).unwrap()).into_iter().map(|entry| entry.name).collect()
}

/// What the next attempt finds after a failure.
pub fn fenced_names(store: &dyn Store, folder: &str) -> Vec<String> {
    sorted(store.fence(folder, "me", &|_| true).unwrap()).into_iter().map(|entry| entry.name).collect()
}

fn sorted(mut entries: Vec<Entry>) -> Vec<Entry> {
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    entries
}

/// Large enough for an object store to send it in parts.
pub const LARGE: usize = 11 << 20;

pub fn a_file_is_hidden_until_it_is_published(open: Open) {
    let store = &*open("");
    for (name, size) in [("small", 10), ("large", LARGE)] {
        let folder = format!("{name}/dt=1");
        let upload = start(store, &folder, "me", &noise(size));
        assert!(names(store, &folder).iter().all(|name| name.starts_with('.')));
        upload.publish(name).unwrap();
        assert_eq!(names(store, &folder), [name]);
    }
}

pub fn publishing_replaces_a_file_whole(open: Open) {
    let store = &*open("");
    put(store, "", "file", b"the first, longer");
    let upload = start(store, "", "me", b"second");
    assert_eq!(get(store, "file"), b"the first, longer");
    upload.publish("file").unwrap();
    assert_eq!(get(store, "file"), b"second");
    assert_eq!(names(store, ""), ["file"]);
}

pub fn files_of_any_size_read_back(open: Open) {
    let store = &*open("");
    let mut random = fastrand::Rng::with_seed(1);
    for size in [0, 1, 512, 65_537, 5 << 20, LARGE + 1] {
        let content = noise(size);
        let (mut upload, mut rest) = (store.create("a", "me").unwrap(), content.clone());
        upload.write(Bytes::new()).unwrap();
        while !rest.is_empty() {
            let piece = random.usize(..1 << 21) >> random.u32(..12);
            upload.write(rest.split_to(piece.min(rest.len()))).unwrap();
        }
        upload.publish("file").unwrap();
        assert!(get(store, "a/file") == content, "{size} bytes");
        assert_eq!(store.list("a", &|_| true).unwrap()[0].length, size as u64);
    }
}

pub fn what_is_missing_is_no_error(open: Open) {
    let store = &*open("");
    assert!(names(store, "").is_empty() && fenced_names(store, "no/such").is_empty());
    assert!(store.read("no/such").unwrap().is_none());
    store.delete("no/such").unwrap();
    assert!(names(store, "").is_empty(), "looking makes nothing");

    put(store, "a", "file", b"x");
    assert!(store.read("a").unwrap().is_none() && store.read("").unwrap().is_none());
    // A filesystem refuses this, and an object store has no folder to delete.
    let _ = store.delete("a");
    assert_eq!(get(store, "a/file"), b"x");
    for path in ["a/file", "a/file", "a"] {
        store.delete(path).unwrap();
    }
    assert!(names(store, "").is_empty());
}

pub fn listing_filters_and_tells_folders_from_files(open: Open) {
    let store = &*open("");
    for (folder, name) in [("a", "keep-file"), ("a", "other"), ("a/keep-folder", "x"), ("ab", "keep-out")] {
        put(store, folder, name, b"12345");
    }
    let expected = [
        Entry { name: "keep-file".into(), is_folder: false, length: 5 },
        Entry { name: "keep-folder".into(), is_folder: true, length: 0 },
    ];
    let keep = |name: &str| name.starts_with("keep");
    assert_eq!(sorted(store.list("a", &keep).unwrap()), expected);
    assert_eq!(sorted(store.fence("a", "me", &keep).unwrap()), expected);
}

pub fn odd_names_stay_as_they_are(open: Open) {
    let store = &*open("");
    let (folder, name) = ("k=a%2Fb c+d&e}日志", "f %41+~é,;@$(x)");
    put(store, folder, name, b"x");
    assert_eq!(names(store, ""), [folder]);
    assert_eq!(names(store, folder), [name]);
    assert_eq!(get(store, &format!("{folder}/{name}")), b"x");
    assert_eq!(store.url(folder), format!("{}/{folder}", store.url("")));
}

pub fn no_path_leaves_the_root(open: Open) {
    let store = &*open("/table");
    for path in ["..", "a/../../b", "/b", "a//b"] {
        assert!(is_refusal(&store.create(path, "me").err().unwrap()), "{path}");
        assert!(is_refusal(&store.list(path, &|_| true).unwrap_err()), "{path}");
        assert!(is_refusal(&store.read(path).err().unwrap()), "{path}");
        assert!(is_refusal(&store.delete(path).unwrap_err()), "{path}");
        assert!(is_refusal(&try_put(store, "", path, b"x").unwrap_err()), "{path}");
    }
    assert!(names(&*open(""), "").iter().all(|name| name == "table") && names(store, "").is_empty());
}

pub fn a_dropped_upload_leaves_nothing(open: Open) {
    let store = &*open("");
    let other = start(store, "b", "me", &noise(100_000));
    for size in [0, 10, LARGE] {
        drop(start(store, "a", "me", &noise(size)));
        assert_eq!(names(store, "a"), [""; 0]);
    }
    other.publish("file").unwrap();
    assert!(get(store, "b/file") == noise(100_000));
}

pub fn a_fenced_upload_never_lands_and_other_owners_go_on(open: Open) {
    let (earlier, store) = (&*open(""), &*open(""));
    put(earlier, "a", "done", b"x");
    let fenced = start(earlier, "a", "me", &noise(LARGE));
    let others = ["me.too", "m"].map(|owner| (owner, start(earlier, "a", owner, &noise(LARGE))));

    let found = store.fence("a", "me", &|name| !name.starts_with('.')).unwrap();
    assert_eq!(found, [Entry { name: "done".into(), is_folder: false, length: 1 }]);
    assert!(fenced.publish("late").is_err());
    for (owner, upload) in others {
        upload.publish(owner).unwrap();
    }
    assert_eq!(names(store, "a"), ["done", "m", "me.too"]);
}

pub fn a_sealed_file_stays_hidden_and_can_be_fenced(open: Open) {
    let store = &*open("");
    let [mut fenced, mut kept] = ["me", "other"].map(|owner| start(store, "a", owner, &noise(LARGE)));
    fenced.seal().unwrap();
    kept.seal().unwrap();
    assert_eq!(store.fence("a", "me", &|name| !name.starts_with('.')).unwrap(), []);
    assert!(fenced.publish("late").is_err());
    kept.publish("kept").unwrap();
    assert_eq!(names(store, "a"), ["kept"]);
    assert!(get(store, "a/kept") == noise(LARGE));
}

pub fn uploads_run_side_by_side(open: Open) {
    let store = &*open("");
    std::thread::scope(|threads| {
        for number in 1..=4 {
            threads.spawn(move || put(store, "new/folder", &number.to_string(), &noise(number * 100_000)));
        }
    });
    for number in 1..=4 {
        assert!(get(store, &format!("new/folder/{number}")) == noise(number * 100_000));
    }
}

pub fn a_url_may_name_one_file(open: Open) {
    put(&*open(""), "a", "file", b"content");
    let file = &*open("/a/file");
    assert_eq!(get(file, ""), b"content");
    assert!(names(file, "").is_empty());
}
