{-# LANGUAGE RecordWildCards #-}

-- | From decoded values back to bytes, by arithmetic that shares nothing with the decoders.
module Reencode (reencoded) where

import Data.Bits (bit, shiftL, shiftR)
import qualified Data.ByteString as Bytes
import Data.ByteString.Builder
import qualified Data.ByteString.Lazy.Char8 as Lazy
import Data.Complex (Complex ((:+)))
import qualified Data.Vector.Storable as Vector
import Numeric.Half (fromHalf)
import qualified Tensorwell as T
import Tensorwell.DType

-- | The tensor's bytes in hexadecimal, encoded again from its decoded values.
reencoded :: T.Tensor -> Either T.TensorwellError String
reencoded t = Lazy.unpack . toLazyByteString . lazyByteStringHex . toLazyByteString <$> bytes t

bytes :: T.Tensor -> Either T.TensorwellError Builder
bytes t = case (dtype, floatLayout dtype, T.tensorQuantization t) of
  (_, _, Just (T.Quantization scale zero)) ->
    each (\x -> stored (round (x / scale) + toInteger zero)) (T.dequantize t)
  (Double, Just layout, _) -> floats layout (pure . floatBits layout) doubles
  (ComplexHalf, Just layout, _) -> floats layout (pair layout fromHalf) (T.toVector t)
  (ComplexFloat, Just layout, _) -> floats layout (pair layout (id :: Float -> Float)) (T.toVector t)
  (ComplexDouble, Just layout, _) -> floats layout (pair layout (id :: Double -> Double)) (T.toVector t)
  (_, Just layout, _) | isPacked dtype -> packed . map (floatBits layout) . Vector.toList <$> T.toFloats t
  (_, Just layout, _) -> floats layout (pure . floatBits layout) (T.toFloats t)
  (Bool, _, _) -> each (\flag -> word8 (if flag then 1 else 0)) (T.toVector t)
  (UInt8, _, _) -> each word8 (T.toVector t)
  (UInt16, _, _) -> each word16LE (T.toVector t)
  (UInt32, _, _) -> each word32LE (T.toVector t)
  (UInt64, _, _) -> each word64LE (T.toVector t)
  (Int8, _, _) -> each int8 (T.toVector t)
  (Int16, _, _) -> each int16LE (T.toVector t)
  (Int32, _, _) -> each int32LE (T.toVector t)
  _ -> each int64LE (T.toVector t)
  where
    dtype = T.tensorDType t
    doubles = T.toVector t :: Either T.TensorwellError (Vector.Vector Double)
    width = byteLength (component dtype)
    stored :: Integer -> Builder
    stored n = mconcat [word8 (fromInteger (n `shiftR` (8 * i))) | i <- [0 .. width - 1]]
    packed (low : high : rest) = stored (low + 16 * high) <> packed rest
    packed _ = mempty
    pair layout widen (re :+ im) = map (floatBits layout . widen) [re, im]
    floats :: Vector.Storable a => FloatLayout -> (a -> [Integer]) -> Either e (Vector.Vector a) -> Either e Builder
    floats layout bits =
      fmap (foldMap stored . zipWith (withPayload layout . received) [0 ..] . concatMap bits . Vector.toList)
    received index =
      Bytes.foldr (\byte n -> 256 * n + toInteger byte) 0 (Bytes.take width (Bytes.drop (index * width) (T.tensorBytes t)))

-- | The op @bytes@ can give any NaN, and arithmetic cannot tell them apart. So where both the
-- received bits and the decoded value are a NaN, the received bits stand.
withPayload :: FloatLayout -> Integer -> Integer -> Integer
withPayload FloatLayout {..} received decoded
  | decoded == layoutNaN && receivedNaN = received
  | otherwise = decoded
  where
    magnitude = received `mod` bit (layoutExponentBits + layoutMantissaBits)
    infinity = (bit layoutExponentBits - 1) `shiftL` layoutMantissaBits
    receivedNaN = if layoutHasInfinity then magnitude > infinity else magnitude == layoutNaN

each :: Vector.Storable a => (a -> Builder) -> Either e (Vector.Vector a) -> Either e Builder
each write = fmap (foldMap write . Vector.toList)

-- | The bits of a value that the layout holds exactly.
floatBits :: RealFloat a => FloatLayout -> a -> Integer
floatBits FloatLayout {..} x
  | isNaN x = layoutNaN
  | not layoutHasSign = toInteger (exponent x - 1 + layoutBias)
  | isInfinite x = sign + (bit layoutExponentBits - 1) `shiftL` layoutMantissaBits
  | x == 0 = sign
  | otherwise = sign + toInteger (power + layoutBias - 1) `shiftL` layoutMantissaBits + digits
  where
    sign = if x < 0 || isNegativeZero x then bit (layoutExponentBits + layoutMantissaBits) else 0
    power = max (exponent x - 1) (1 - layoutBias)
    -- A normal number's leading 1 carries into the exponent.
    digits = round (toRational (abs x) * 2 ^^ (layoutMantissaBits - power))
