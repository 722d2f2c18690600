//! An object store's errors as one line with a cause and, where there is one, a remedy.
//!
//! A reply may quote the request's token, so only its code and message are kept.

use crate::warehouse::store::advise;

const REMEDIES: &[(&str, &str)] = &[
    ("SignatureDoesNotMatch", "check the secret key"),
    ("InvalidAccessKeyId", "check `s3.access_key_id`"),
    ("ExpiredToken", "renew the temporary key"),
    ("RequestTimeTooSkewed", "set this machine's clock, for example with NTP"),
    ("NoSuchBucket", "make the bucket, or correct the URL"),
    ("AuthorizationHeaderMalformed", "check `s3.region`"),
    ("redirect", "check `s3.region` and `s3.endpoint`"),
    ("AccessDenied", "allow the key to list the bucket and to get, put and delete under the URL"),
    ("403 Forbidden", "check the key, its permissions and this machine's clock"),
    ("UnknownIssuer", "put the server's CA in `s3.ca_file`"),
    ("certificate expired", "renew the server's certificate, or set this machine's clock"),
    ("Connection refused", "check that the server runs and that `s3.endpoint` is right"),
];

pub fn explain(error: object_store::Error) -> anyhow::Error {
    let text = anyhow::Error::from(error).root_cause().to_string();
    let element = |name: &str| Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    let cause = match element("Code") {
        Some(code) => format!("{code}: {}", element("Message").unwrap_or_default()),
        None => text.split(['<', '\n']).next().unwrap_or_default().into(),
    };
    advise(&cause, REMEDIES)
}
