//! The client's side of Kerberos, through MIT's GSS-API library.
//!
//! The library is loaded at first use, so a machine without it runs everything else. Calls that make a
//! context may wait on the KDC. Each error carries the library's own words and, where known, the remedy.

use std::ffi::{CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use anyhow::{Result, anyhow, ensure};

const LIBRARY_NAME: &str = "libgssapi_krb5.so.2";
const CONTINUE_NEEDED: u32 = 1;
const INITIATE: c_int = 1;
/// Mutual authentication, replay and sequence detection, confidentiality and integrity.
const FLAGS: u32 = 2 | 4 | 8 | 16 | 32;
/// 1.2.840.113554.1.2.2
const KERBEROS: Oid = Oid::new(b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02");
/// 1.2.840.113554.1.2.2.1: the name is used as written, with no lookup in DNS.
const PRINCIPAL_NAME: Oid = Oid::new(b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01");

type Handle = *mut c_void;

#[repr(C)]
struct Oid {
    length: u32,
    bytes: *const u8,
}

impl Oid {
    const fn new(bytes: &'static [u8]) -> Self {
        Self { length: bytes.len() as u32, bytes: bytes.as_ptr() }
    }
}

/// A count and a pointer, the shape of both `gss_buffer_desc` and `gss_OID_set_desc`.
#[repr(C)]
struct Slice<T>(usize, *const T);

impl<T> Slice<T> {
    const EMPTY: Self = Self(0, null());

    fn of(items: &[T]) -> Self {
        Self(items.len(), items.as_ptr())
    }
}

type Buffer = Slice<u8>;

/// A `gss_key_value_set_desc`.
#[repr(C)]
struct Store(u32, *const [*const c_char; 2]);

macro_rules! library {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        struct Library {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            _loaded: libloading::Library,
        }

        impl Library {
            fn load(name: &str) -> Result<Self, libloading::Error> {
                // SAFETY: the signatures are those of RFC 2744 and MIT's headers; `_loaded` keeps the code mapped.
                unsafe {
                    let loaded = libloading::Library::new(name)?;
                    Ok(Self { $($name: *loaded.get(stringify!($name))?,)* _loaded: loaded })
                }
            }
        }
    };
}

library! {
    gss_import_name(&mut u32, &Buffer, &Oid, &mut Handle) -> u32;
    gss_acquire_cred_from(
        &mut u32, Handle, u32, &Slice<Oid>, c_int, Option<&Store>, &mut Handle, Handle, Handle
    ) -> u32;
    gss_init_sec_context(
        &mut u32, Handle, &mut Handle, Handle, &Oid, u32, u32, Handle, &Buffer, Handle, &mut Buffer, Handle, Handle
    ) -> u32;
    gss_wrap(&mut u32, Handle, c_int, u32, &Buffer, &mut c_int, &mut Buffer) -> u32;
    gss_unwrap(&mut u32, Handle, &Buffer, &mut Buffer, &mut c_int, Handle) -> u32;
    gss_display_status(&mut u32, u32, c_int, Option<&Oid>, &mut u32, &mut Buffer) -> u32;
    gss_release_buffer(&mut u32, &mut Buffer) -> u32;
    gss_release_name(&mut u32, &mut Handle) -> u32;
    gss_release_cred(&mut u32, &mut Handle) -> u32;
    gss_delete_sec_context(&mut u32, &mut Handle, Handle) -> u32;
    krb5_init_context(&mut Handle) -> i32;
    krb5_cc_resolve(Handle, *const c_char, &mut Handle) -> i32;
    krb5_cc_destroy(Handle, Handle) -> i32;
    krb5_free_context(Handle);
}

fn library() -> Result<&'static Library> {
    static LOADED: LazyLock<Result<Library, String>> =
        LazyLock::new(|| Library::load(LIBRARY_NAME).map_err(|error| format!("{:#}", anyhow!(error))));
    LOADED.as_ref().map_err(|error| {
        anyhow!(
            "cannot load {LIBRARY_NAME}: {error}; install libgssapi-krb5-2 (Debian) or krb5-libs (Red Hat)"
        )
    })
}

impl Library {
    /// Runs one function, which gets a place for its minor status and for its output.
    fn call(&self, function: impl FnOnce(&mut u32, &mut Buffer) -> u32) -> Result<(u32, Vec<u8>)> {
        let (mut minor, mut output) = (0, Buffer::EMPTY);
        let major = function(&mut minor, &mut output);
        let output = self.take(output);
        // Beyond errors, this refuses the statuses that mark a token as replayed or out of order.
        if major <= CONTINUE_NEEDED {
            return Ok((major, output));
        }
        let cause = if minor == 0 { self.explain(major, 1) } else { self.explain(minor, 2) };
        Err(anyhow!("{cause}{}", remedy(&cause)))
    }

    fn explain(&self, status: u32, kind: c_int) -> String {
        let mut text = Buffer::EMPTY;
        // SAFETY: every pointer is to a live local.
        unsafe { (self.gss_display_status)(&mut 0, status, kind, None, &mut 0, &mut text) };
        String::from_utf8_lossy(&self.take(text)).replace(char::is_control, " ")
    }

    fn take(&self, mut buffer: Buffer) -> Vec<u8> {
        if buffer.1.is_null() {
            return Vec::new();
        }
        // SAFETY: the library allocated that many bytes there, and they are copied before they are freed.
        unsafe {
            let bytes = std::slice::from_raw_parts(buffer.1, buffer.0).to_vec();
            (self.gss_release_buffer)(&mut 0, &mut buffer);
            bytes
        }
    }
}

/// What to append to one of the library's messages. It may be empty.
pub fn remedy(cause: &str) -> &'static str {
    let cause = cause.to_lowercase();
    let says = |words: &[&str]| words.iter().any(|words| cause.contains(words));
    if says(&["clock skew", "not yet valid"]) {
        "; set this machine's clock, as with NTP, to within five minutes of the KDC's"
    } else if cause.starts_with("server ") && says(&["not found"]) {
        "; set `service_principal` to the server's own, and name the server by its full host name"
    } else if cause.starts_with("client ") && says(&["not found"]) {
        "; check `principal`, and its realm"
    } else if says(&["keytab", "key table", "preauthentication", "password incorrect", "integrity check"]) {
        "; check that `keytab` holds the present key of `principal`, with klist -k and kinit -kt"
    } else if says(&["cannot contact", "cannot find kdc", "cannot resolve", "default realm"]) {
        "; check the realm and its KDCs in /etc/krb5.conf, and that one is up"
    } else if says(&["expired"]) {
        // A clock that is far enough ahead finds even a new ticket expired.
        "; check that this machine's clock is not ahead, as with NTP, and without `keytab` run kinit"
    } else if says(&["credential", "cache"]) {
        "; set `keytab` to one that holds the key of `principal`, or run kinit"
    } else {
        ""
    }
}

/// Who we are, and where our tickets come from.
#[derive(Debug)]
pub struct Login {
    principal: Option<String>,
    keytab: Option<PathBuf>,
    /// With a keytab, a cache in memory that the library refills by itself.
    cache: Option<CString>,
}

impl Login {
    /// With nothing given, the library's default cache is used.
    pub fn new(principal: Option<&str>, keytab: Option<&Path>, cache: Option<&str>) -> Result<Self> {
        ensure!(keytab.is_none() || cache.is_none(), "give `keytab` or `ticket_cache`, not both");
        let own_cache = keytab.map(|_| format!("MEMORY:logferry-{:x}", fastrand::u64(..)));
        Ok(Self {
            principal: principal.map(str::to_owned),
            keytab: keytab.map(PathBuf::from),
            cache: own_cache.as_deref().or(cache).map(CString::new).transpose()?,
        })
    }

    /// The name under which another client of the library finds these tickets.
    pub fn cache(&self) -> Option<&str> {
        self.cache.as_deref().and_then(|name| name.to_str().ok())
    }

    /// The library passes over a keytab that it cannot use, and blames the empty cache.
    fn blame_keytab(&self, error: anyhow::Error) -> anyhow::Error {
        let Some(path) = self.keytab.as_ref().filter(|_| error.to_string().contains("cache")) else {
            return error;
        };
        match std::fs::File::open(path) {
            Err(error) => anyhow!("cannot read the keytab {}: {error}", path.display()),
            Ok(_) => anyhow!(
                "the keytab {} holds no key for {}; set `principal` to one that klist -k shows",
                path.display(),
                self.principal.as_deref().unwrap_or("anyone")
            ),
        }
    }

    /// Drops the tickets that came from the keytab, so that one which a server turned down is not used again.
    pub fn forget_tickets(&self) {
        let (Some(_), Some(name)) = (&self.keytab, &self.cache) else { return };
        let Ok(library) = library() else { return };
        let (mut context, mut cache) = (null_mut(), null_mut());
        // SAFETY: each handle is used only after the call that makes it succeeds, and is freed once.
        unsafe {
            if (library.krb5_init_context)(&mut context) == 0 {
                if (library.krb5_cc_resolve)(context, name.as_ptr(), &mut cache) == 0 {
                    (library.krb5_cc_destroy)(context, cache);
                }
                (library.krb5_free_context)(context);
            }
        }
    }
}

impl Drop for Login {
    fn drop(&mut self) {
        self.forget_tickets();
    }
}

/// A security context with one service. Each handle is null or ours to release.
pub struct Context {
    library: &'static Library,
    client: Handle,
    service: Handle,
    credentials: Handle,
    context: Handle,
    is_established: bool,
}

// SAFETY: the handles belong to no thread, and every use of them takes `&mut self`.
unsafe impl Send for Context {}

impl Context {
    /// Gets a ticket for the principal `service`, and gives the first token to send it.
    pub fn start(login: &Login, service: &str) -> Result<(Self, Vec<u8>)> {
        let none = null_mut();
        let mut this = Self {
            library: library()?,
            client: none,
            service: none,
            credentials: none,
            context: none,
            is_established: false,
        };
        this.service = this.import(service)?;
        if let Some(principal) = &login.principal {
            this.client = this.import(principal)?;
        }
        this.acquire(login).map_err(|error| login.blame_keytab(error))?;
        let token = this.step(&[])?;
        Ok((this, token))
    }

    fn import(&self, principal: &str) -> Result<Handle> {
        let (text, mut name) = (Buffer::of(principal.as_bytes()), null_mut());
        // SAFETY: `text` borrows `principal`, which outlives the call.
        self.library.call(|minor, _| unsafe {
            (self.library.gss_import_name)(minor, &text, &PRINCIPAL_NAME, &mut name)
        })?;
        Ok(name)
    }

    fn acquire(&mut self, login: &Login) -> Result<()> {
        let keytab = login.keytab.as_ref().map(|path| [b"FILE:", path.as_os_str().as_bytes()].concat());
        let keytab = keytab.map(CString::new).transpose()?;
        let pairs = [(c"client_keytab", &keytab), (c"ccache", &login.cache)];
        let pairs: Vec<_> =
            pairs.iter().filter_map(|(key, value)| Some([key.as_ptr(), value.as_ref()?.as_ptr()])).collect();
        let store = Store(pairs.len() as u32, pairs.as_ptr());
        let store = (!pairs.is_empty()).then_some(&store);
        let (mechanisms, none) = ([KERBEROS], null_mut());
        let mechanisms = Slice::of(&mechanisms);
        // SAFETY: `store` and `mechanisms` point into `login` and locals, which outlive the call.
        self.library.call(|minor, _| unsafe {
            let acquire = self.library.gss_acquire_cred_from;
            acquire(minor, self.client, 0, &mechanisms, INITIATE, store, &mut self.credentials, none, none)
        })?;
        Ok(())
    }

    /// Takes the service's token, and gives the answer, which may be empty.
    pub fn step(&mut self, token: &[u8]) -> Result<Vec<u8>> {
        let (token, none) = (Buffer::of(token), null_mut());
        let Self { library, credentials, context, service, .. } = self;
        // SAFETY: the handles are ours, and the outputs that are null are optional.
        let (major, answer) = library.call(|minor, out| unsafe {
            let step = library.gss_init_sec_context;
            step(
                minor,
                *credentials,
                context,
                *service,
                &KERBEROS,
                FLAGS,
                0,
                none,
                &token,
                none,
                out,
                none,
                none,
            )
        })?;
        self.is_established = major != CONTINUE_NEEDED;
        Ok(answer)
    }

    /// Whether the service has proved who it is.
    pub fn is_established(&self) -> bool {
        self.is_established
    }

    pub fn wrap(&mut self, message: &[u8], protection: Protection) -> Result<Vec<u8>> {
        let (message, wanted, mut sealed) =
            (Buffer::of(message), c_int::from(protection == Protection::Sealed), 0);
        // SAFETY: `message` outlives the call, and the library checks the context.
        let (_, token) = self.library.call(|minor, out| unsafe {
            (self.library.gss_wrap)(minor, self.context, wanted, 0, &message, &mut sealed, out)
        })?;
        ensure!(sealed >= wanted, "the Kerberos library would not encrypt a message");
        Ok(token)
    }

    /// Refuses a token that is altered, replayed, or protected less than `protection`.
    pub fn unwrap(&mut self, token: &[u8], protection: Protection) -> Result<Vec<u8>> {
        let (token, mut sealed) = (Buffer::of(token), 0);
        // SAFETY: `token` outlives the call, and the library checks the context.
        let (_, message) = self.library.call(|minor, out| unsafe {
            (self.library.gss_unwrap)(minor, self.context, &token, out, &mut sealed, null_mut())
        })?;
        ensure!(
            sealed != 0 || protection == Protection::Signed,
            "a message came unencrypted, against the agreement"
        );
        Ok(message)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    Signed,
    /// Signed and encrypted.
    Sealed,
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: these functions take a null handle, and nothing uses the handles afterwards.
        unsafe {
            (self.library.gss_delete_sec_context)(&mut 0, &mut self.context, null_mut());
            (self.library.gss_release_cred)(&mut 0, &mut self.credentials);
            (self.library.gss_release_name)(&mut 0, &mut self.client);
            (self.library.gss_release_name)(&mut 0, &mut self.service);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_or_different_library_is_an_error() {
        assert!(Library::load("libgssapi_absent.so").is_err());
        assert!(Library::load("libc.so.6").is_err());
    }

    #[test]
    fn the_librarys_messages_lead_to_their_remedies() {
        for (cause, advice) in [
            ("Clock skew too great", "NTP"),
            ("Ticket not yet valid", "NTP"),
            ("Client 'etl@EXAMPLE' not found in Kerberos database", "`principal`, and its realm"),
            ("Preauthentication failed", "klist -k"),
            ("Ticket expired", "clock is not ahead"),
        ] {
            assert!(remedy(cause).contains(advice), "{cause}");
        }
    }
}
