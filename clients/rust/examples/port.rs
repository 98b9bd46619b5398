//! A port of GPT-2's embeddings and first block, which saves each layer's output.
//!
//! One constant is wrong on purpose: docs/porting.md finds it and mends it.
//!
//! `cargo run --example port -- TRACE WEIGHTS OUT`

use std::f32::consts::FRAC_2_PI;

use tensorwell::{Result, TensorWriter, Tensors};

const EPS: f32 = 1e-6;
const HEAD_SIZE: usize = 64;

/// One vector for each token.
type Rows = Vec<Vec<f32>>;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [trace, weights, out] = &arguments[..] else {
        return Err("usage: port TRACE WEIGHTS OUT".into());
    };
    let ids = Tensors::read(trace)?.get("input:input_ids")?.to_vec::<i64>()?;
    let mut port = Port { weights: Tensors::read(weights)?, outputs: TensorWriter::new() };

    let tokens = port.embedding("wte", ids.iter().map(|&id| id as usize))?;
    let x = sum(&tokens, &port.embedding("wpe", 0..ids.len())?);

    let y = port.layer_norm("h.0.ln_1", &x)?;
    let y = port.linear("h.0.attn.c_attn", &y)?;
    let x = sum(&x, &port.linear("h.0.attn.c_proj", &attention(&y))?);

    let y = port.layer_norm("h.0.ln_2", &x)?;
    let y = port.linear("h.0.mlp.c_fc", &y)?;
    let y = port.keep("h.0.mlp.act", y.iter().map(|row| row.iter().map(gelu).collect()))?;
    let x = sum(&x, &port.linear("h.0.mlp.c_proj", &y)?);

    port.keep("h.0", x)?;
    port.outputs.save(out)?;
    Ok(())
}

/// Each layer finds its weights, and saves its output, under PyTorch's name for it.
struct Port {
    weights: Tensors,
    outputs: TensorWriter<'static>,
}

impl Port {
    fn keep(&mut self, layer: &str, rows: impl IntoIterator<Item = Vec<f32>>) -> Result<Rows> {
        let rows: Rows = rows.into_iter().collect();
        self.outputs.add(layer, [rows.len(), rows[0].len()], &rows.concat())?;
        Ok(rows)
    }

    fn parameters(&self, layer: &str) -> Result<(Vec<f32>, Vec<f32>)> {
        let values = |part| self.weights.get(&format!("{layer}.{part}"))?.to_f32();
        Ok((values("weight")?, values("bias")?))
    }

    fn embedding(&mut self, layer: &str, ids: impl Iterator<Item = usize>) -> Result<Rows> {
        let ([_, width], table) = self.weights.get(&format!("{layer}.weight"))?.to_shaped()?;
        self.keep(layer, ids.map(|id| table[id * width..][..width].to_vec()))
    }

    fn layer_norm(&mut self, layer: &str, x: &Rows) -> Result<Rows> {
        let (weight, bias) = self.parameters(layer)?;
        let normalise = |row: &Vec<f32>| {
            let count = row.len() as f32;
            let mean = row.iter().sum::<f32>() / count;
            let variance = row.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / count;
            let scale = (variance + EPS).sqrt().recip();
            (0..row.len()).map(|k| (row[k] - mean) * scale * weight[k] + bias[k]).collect()
        };
        self.keep(layer, x.iter().map(normalise))
    }

    /// GPT-2's matrices have a row for each input.
    fn linear(&mut self, layer: &str, x: &Rows) -> Result<Rows> {
        let (weight, bias) = self.parameters(layer)?;
        let project = |row: &Vec<f32>| {
            let mut y = bias.clone();
            for (value, weights) in row.iter().zip(weight.chunks(bias.len())) {
                y.iter_mut().zip(weights).for_each(|(y, weight)| *y += value * weight);
            }
            y
        };
        self.keep(layer, x.iter().map(project))
    }
}

/// Each row holds a token's query, key and value. A token sees itself and those before it.
fn attention(rows: &Rows) -> Rows {
    let width = rows[0].len() / 3;
    let mut mixed = vec![vec![0.0; width]; rows.len()];
    for head in (0..width).step_by(HEAD_SIZE) {
        let part = |token: usize, which: usize| &rows[token][which * width + head..][..HEAD_SIZE];
        for (token, out) in mixed.iter_mut().enumerate() {
            let scores = (0..=token).map(|other| dot(part(token, 0), part(other, 1)));
            let scores = scores.map(|score| score / (HEAD_SIZE as f32).sqrt()).collect();
            for (other, share) in softmax(scores).into_iter().enumerate() {
                let pairs = out[head..].iter_mut().zip(part(other, 2));
                pairs.for_each(|(out, value)| *out += share * value);
            }
        }
    }
    mixed
}

fn softmax(scores: Vec<f32>) -> Vec<f32> {
    let greatest = scores.iter().copied().fold(f32::MIN, f32::max);
    let powers = scores.iter().map(|score| (score - greatest).exp());
    let total: f32 = powers.clone().sum();
    powers.map(|power| power / total).collect()
}

fn gelu(x: &f32) -> f32 {
    0.5 * x * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044_715 * x.powi(3))).tanh())
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn sum(a: &Rows, b: &Rows) -> Rows {
    a.iter().zip(b).map(|(a, b)| a.iter().zip(b).map(|(a, b)| a + b).collect()).collect()
}
