//! The ways to write one request as a record of a log.

use std::fmt::{Result, Write};

use fastrand::Rng;

use crate::corpus::{Hit, pick, word};

pub type Dialect = fn(&Hit, &mut Rng, &mut String) -> Result;

pub const COLUMNS: &str = "client,user,stamp,method,path,protocol,status,size,referer,agent\n";
pub const W3C_HEADER: &str = "#Version: 1.0\n#Fields: date time c-ip cs-username cs-method cs-uri-stem \
                              cs-version sc-status sc-bytes cs(Referer) cs(User-Agent)\n";
const CHINESE: [&str; 8] = [
    "今天的天气很好",
    "商品详情",
    "欢迎光临本店",
    "用户评论",
    "北京市海淀区",
    "免费送货上门",
    "查看更多",
    "新闻中心",
];

fn common_fields(hit: &Hit, out: &mut String) -> Result {
    let Hit { client, user, method, path, status, size, .. } = hit;
    let time = hit.time.strftime("%d/%b/%Y:%H:%M:%S +0000");
    write!(out, "{client} - {user} [{time}] \"{method} {path} HTTP/1.1\" {status} {size}")
}

pub fn common(hit: &Hit, _: &mut Rng, out: &mut String) -> Result {
    common_fields(hit, out)?;
    writeln!(out)
}

pub fn combined(hit: &Hit, _: &mut Rng, out: &mut String) -> Result {
    common_fields(hit, out)?;
    writeln!(out, " \"{}\" \"{}\"", hit.referer, hit.agent)
}

/// `combined` lines that hardly compress: most of 1 KB, and one in 5,000 with a token of `LONGEST` bytes.
pub fn noise<const LONGEST: usize>(hit: &Hit, random: &mut Rng, out: &mut String) -> Result {
    common_fields(hit, out)?;
    write!(out, " \"{}?token=", hit.referer)?;
    let length = if random.u16(..5000) == 0 { LONGEST } else { 750 };
    out.extend((0..length).map(|_| random.alphanumeric()));
    writeln!(out, "\" \"{}\"", hit.agent)
}

pub fn vhost_combined(hit: &Hit, random: &mut Rng, out: &mut String) -> Result {
    write!(out, "{}:443 ", hit.vhost)?;
    combined(hit, random, out)
}

/// `combined`, then the host and the microseconds taken.
pub fn timed(hit: &Hit, random: &mut Rng, out: &mut String) -> Result {
    combined(hit, random, out)?;
    out.pop();
    writeln!(out, " {} {}", hit.vhost, hit.millis * 1000)
}

/// `combined`, with a search in Chinese as the referer.
pub fn chinese(hit: &Hit, random: &mut Rng, out: &mut String) -> Result {
    common_fields(hit, out)?;
    let words = [(); 4].map(|()| pick(random, &CHINESE)).join("+");
    writeln!(out, " \"https://{}/search?q={words}\" \"{}\"", hit.vhost, hit.agent)
}

fn separated(hit: &Hit, by: char, quote: &str, out: &mut String) -> Result {
    let Hit { client, user, time, method, path, status, size, referer, agent, .. } = hit;
    write!(out, "{client}{by}{user}{by}{time:.0}{by}{method}{by}{path}{by}HTTP/1.1{by}")?;
    writeln!(out, "{status}{by}{size}{by}{referer}{by}{quote}{agent}{quote}")
}

pub fn tabs(hit: &Hit, _: &mut Rng, out: &mut String) -> Result {
    separated(hit, '\t', "", out)
}

pub fn csv(hit: &Hit, _: &mut Rng, out: &mut String) -> Result {
    separated(hit, ',', "\"", out)
}

pub fn json(hit: &Hit, _: &mut Rng, out: &mut String) -> Result {
    let Hit { client, user, time, method, path, status, size, referer, agent, .. } = hit;
    write!(out, r#"{{"stamp":"{time:.3}","client":"{client}","user":"{user}","#)?;
    write!(out, r#""request":{{"method":"{method}","path":"{path}","protocol":"HTTP/1.1"}},"#)?;
    writeln!(out, r#""status":{status},"size":{size},"referer":"{referer}","agent":"{agent}"}}"#)
}

pub fn w3c(hit: &Hit, _: &mut Rng, out: &mut String) -> Result {
    let Hit { client, user, method, path, status, size, referer, .. } = hit;
    let (time, agent) = (hit.time.strftime("%F %T"), hit.agent.replace(' ', "+"));
    writeln!(out, "{time} {client} {user} {method} {path} HTTP/1.1 {status} {size} {referer} {agent}")
}

/// An application's log, where one record in ten has a stack trace.
pub fn application(hit: &Hit, random: &mut Rng, out: &mut String) -> Result {
    let Hit { client, method, path, millis, agent, .. } = hit;
    let time = hit.time.strftime("%F %T,%3f");
    writeln!(out, "{time} INFO {method} {path} from {client} took {millis} ms for {agent}")?;
    for _ in 0..if random.u8(..10) == 0 { 12 } else { 0 } {
        let (package, class, line) = (word(random), word(random), random.u16(1..900));
        writeln!(out, "\tat com.example.{package}.{class}.handle({class}.java:{line})")?;
    }
    Ok(())
}

/// A crawler's log: a thread, a URL and a whole page of about 18 KB, partly in Chinese.
pub fn crawler(hit: &Hit, random: &mut Rng, out: &mut String) -> Result {
    write!(out, "[pool-1-thread-{}] http://{}{}  INFO  -<html>", random.u8(1..9), hit.vhost, hit.path)?;
    for _ in 0..random.u16(20..380) {
        let (class, folder, text) = (word(random), word(random), pick(random, &CHINESE));
        write!(
            out,
            r#"<li class="{class}"><a href="/{folder}/{}.html">{text}</a> [{class}]</li>"#,
            random.u32(..)
        )?;
    }
    writeln!(out, "</html>")
}
