{-# LANGUAGE LambdaCase #-}
{-# LANGUAGE OverloadedStrings #-}

-- | From a plan's resolved request to the client's typed specs.
module Resolved (resolvedRequest) where

import Data.Aeson
import Data.Aeson.Types (Parser, explicitParseField, explicitParseFieldMaybe, listParser)
import Data.Foldable (asum)
import Data.List (stripPrefix)
import Literals
import Ops (op)
import qualified Tensorwell as T
import Text.Read (readMaybe)

resolvedRequest :: Value -> Parser T.Request
resolvedRequest = withObject "request" $ \o ->
  T.Request
    <$> explicitParseField (listParser spec) o "tensors"
    <*> explicitParseFieldMaybe integer o "seed"
    <*> (rng o =<< o .:? "rng" .!= "torch")
    <*> (device =<< o .:? "device" .!= "default")
    <*> o .:? "metadata" .!= mempty

rng :: Object -> String -> Parser T.Rng
rng o = \case
  "torch" -> pure T.Torch
  "portable" -> pure T.Portable
  "cuda" -> T.CudaCard <$> o .: "gpu"
  other -> fail ("unknown rng " <> other)

device :: String -> Parser T.Device
device = \case
  "default" -> pure T.DefaultDevice
  "cuda_if_available" -> pure T.CudaIfAvailable
  "cpu" -> pure T.Cpu
  "cuda" -> pure T.Cuda
  other -> T.CudaIndex <$> known "device" (readMaybe =<< stripPrefix "cuda:" other)

spec :: Value -> Parser T.TensorSpec
spec = withObject "tensor" $ \o ->
  T.TensorSpec
    <$> o .: "name"
    <*> op o
    <*> explicitParseFieldMaybe dtype o "dtype"
    <*> (traverse split =<< o .:? "split")
    <*> (traverse quantization =<< o .:? "quantization")
    <*> o .:? "hidden" .!= False
    <*> (traverse overwrite =<< o .:? "overwrite" .!= [])
    <*> o .:? "after"
  where
    quantization o = T.Quantization <$> explicitParseField double o "scale" <*> o .:? "zero_point" .!= 0
    overwrite o = T.Overwrite <$> o .: "start" <*> o .: "stop" <*> explicitParseField scalar o "fill_value"

split :: Object -> Parser T.Split
split o = T.Split <$> asum ways <*> o .:? "dim" .!= 0 <*> o .:? "take"
  where
    ways =
      [ T.Size <$> o .: "size",
        T.Sections <$> o .: "sections",
        T.Indices <$> o .: "indices",
        T.Lengths <$> o .: "lengths",
        T.Chunks <$> o .: "chunks"
      ]
