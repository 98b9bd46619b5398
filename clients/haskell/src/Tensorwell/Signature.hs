{-# LANGUAGE OverloadedStrings #-}

-- | A signature says which tensors are acceptable. Use one to ask for tensors that fit, or to check
-- your own. The names are short, so import this module qualified.
--
-- > signature <- S.readSignature "model.json"
-- > inputs <- S.sample client signature (Map.fromList [("batch", 8)]) (Just 42)
-- > T.save client inputs "inputs.safetensors"
-- > print . S.reportOk =<< S.checkFile client "inputs.safetensors" signature
module Tensorwell.Signature
  ( -- * Describing tensors
    Signature (..),
    signature,
    withDim,
    LengthRange (..),
    TensorSignature (..),
    tensor,
    withMin,
    withMax,
    optional,
    Length (..),

    -- * Reading a signature file
    readSignature,
    decodeSignature,

    -- * Sampling and checking
    sample,
    check,
    checkFile,
    Report (..),
    Difference (..),
    DifferenceKind (..),
  )
where

import Data.Aeson (FromJSON, Object, encode, object, (.=))
import Data.Aeson.Types (Pair)
import Data.ByteString (ByteString)
import Data.ByteString.Lazy (toStrict)
import Data.Map.Strict (Map)
import Data.Text (Text)
import Tensorwell.Config (Client)
import Tensorwell.DType (dtypeName)
import Tensorwell.File (inspect)
import Tensorwell.Header (Entry (..), Header (..))
import Tensorwell.Number (Number (Whole), Seed)
import Tensorwell.Signature.Model
import Tensorwell.Signature.Reading
import Tensorwell.Signature.Report
import Tensorwell.Tensor (Tensor (..))
import Tensorwell.Transfer (RawJson (..))
import Tensorwell.Wire (postForJson)

-- | A request for tensors that fit, to fetch or save like any other. The map gives every length
-- that is not fixed. With no seed, each file has new numbers.
sample :: Client -> Signature -> Map Text Int -> Maybe Seed -> IO RawJson
sample client wanted dims seed = do
  answer <- ask client "/v1/signatures/sample" ["signature" .= wanted, "dims" .= dims, "seed" .= fmap Whole seed]
  pure (RawJson (toStrict (encode (answer :: Object))))

-- | Whether these tensors fit. Only their names, dtypes and shapes are sent, so 'wantedMin' and
-- 'wantedMax' are not checked.
check :: Client -> [Tensor] -> Signature -> IO Report
check client tensors = checkEntries client [entry | Tensor entry _ <- tensors]

-- | 'check' for a saved file of any size. It reads only the header.
checkFile :: Client -> FilePath -> Signature -> IO Report
checkFile client path wanted = do
  header <- inspect path
  checkEntries client (headerEntries header) wanted

checkEntries :: Client -> [Entry] -> Signature -> IO Report
checkEntries client entries wanted =
  ask client "/v1/signatures/check" ["signature" .= wanted, "tensors" .= map layout entries]
  where
    layout e = object ["name" .= entryName e, "dtype" .= dtypeName (entryDType e), "shape" .= entryShape e]

ask :: FromJSON a => Client -> ByteString -> [Pair] -> IO a
ask client route = postForJson client route . toStrict . encode . object
